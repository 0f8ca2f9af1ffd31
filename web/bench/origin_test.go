package bench

import (
	"testing"
	"time"

	"github.com/rrscope/rrscope/web/webtest"
)

func BenchmarkOrigin(b *testing.B) {
	for _, turns := range []string{shortRun, longRun} {
		b.Run(turns, func(b *testing.B) {
			s := start(b)
			program := s.compile("relay.c")
			replay := s.plainReplay(program, turns)

			trace := s.recordCommand(program, turns)
			reportReplays("output_origin, straight after record", timed(func() {
				checkChain(b, s.call("output_origin", args{"trace": trace, "text": "relayed 4711", "depth": 21}), 21)
			}), replay, 3)

			s.call("diagnose", args{"trace": s.recordCommand(program, turns)})
			s.call("print", args{"expression": "turns"})
			report("value_origin, 20 hops, after the pass", timed(func() {
				checkChain(b, s.call("value_origin", args{"expression": "relay[19]"}), 20)
			}), 0, time.Second)
		})
	}
}

func checkChain(b *testing.B, reply webtest.Reply, hops int) {
	if len(reply.List("hops")) != hops || reply.Str("end.reason") != "constant" {
		b.Fatalf("want %d hops to a constant, got %s", hops, reply)
	}
}
