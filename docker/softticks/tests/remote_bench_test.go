package tests

import (
	"bufio"
	"encoding/hex"
	"fmt"
	"net"
	"regexp"
	"strings"
	"testing"
)

// remote speaks gdb's remote protocol to rr, so that gdb's own cost is left out.
type remote struct {
	b      *testing.B
	conn   net.Conn
	in     *bufio.Reader
	symbol map[string]string
}

func (r *remote) ask(request string) string {
	var sum byte
	for _, c := range []byte(request) {
		sum += c
	}
	if _, err := fmt.Fprintf(r.conn, "$%s#%02x", request, sum); err != nil {
		r.b.Fatal(err)
	}
	packet, err := r.in.ReadString('#')
	if err != nil {
		r.b.Fatalf("%s: %v", request, err)
	}
	return strings.TrimSuffix(packet[strings.IndexByte(packet, '$')+1:], "#")
}

func (r *remote) resume(request string) {
	if reply := r.ask(request); !strings.HasPrefix(reply, "T05") {
		r.b.Fatalf("%s: %q", request, reply)
	}
}

// atFirstPosting replays a long ledger up to its first call of post.
func atFirstPosting(b *testing.B) *remote {
	program := compile(b, "ledger", "-O0", "-no-pie", "-DPOSTINGS=10000000")
	r := &remote{b: b, symbol: map[string]string{}}
	for line := range strings.Lines(mustRun(b, "nm", "--defined-only", program).stdout) {
		fields := strings.Fields(line)
		r.symbol[fields[2]] = fields[0]
	}
	server := command(b, rr(b, "replay", "-q", "-s", "0", record(b, program).trace)...)
	stderr, err := server.StderrPipe()
	if err != nil {
		b.Fatal(err)
	}
	if err := server.Start(); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = server.Wait() }) // the context's end kills it
	address := regexp.MustCompile(`127\.0\.0\.1:\d+`)
	lines := bufio.NewScanner(stderr)
	for lines.Scan() && !address.MatchString(lines.Text()) {
	}
	if r.conn, err = net.Dial("tcp", address.FindString(lines.Text())); err != nil {
		b.Fatal(err)
	}
	r.in = bufio.NewReader(r.conn)
	r.ask("QStartNoAckMode")
	r.ask("Z0," + r.symbol["post"] + ",1")
	r.resume("vCont;c")
	r.ask("z0," + r.symbol["post"] + ",1")
	return r
}

func perSecond(b *testing.B, operation func()) {
	for b.Loop() {
		operation()
	}
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "/s")
}

func benchmarkBreakpoint(b *testing.B, kind string) {
	r := atFirstPosting(b)
	place := kind + "," + r.symbol["post"] + ",1"
	perSecond(b, func() {
		r.resume("vCont;s")
		r.ask("Z" + place)
		r.resume("vCont;c")
		r.ask("g")
		r.ask("m" + r.symbol["balance"] + ",8")
		r.ask("z" + place)
	})
}

func BenchmarkBreakpointHit(b *testing.B)         { benchmarkBreakpoint(b, "0") }
func BenchmarkHardwareBreakpointHit(b *testing.B) { benchmarkBreakpoint(b, "1") }

func BenchmarkWatchpointHit(b *testing.B) {
	r := atFirstPosting(b)
	r.ask("Z2," + r.symbol["balance"] + ",8")
	perSecond(b, func() { r.resume("vCont;c") })
}

func BenchmarkStep(b *testing.B) {
	r := atFirstPosting(b)
	perSecond(b, func() { r.resume("vCont;s") })
}

func (r *remote) skipPostings(n int) {
	r.ask("Z2," + r.symbol["balance"] + ",8")
	for range n {
		r.resume("vCont;c")
	}
	r.ask("z2," + r.symbol["balance"] + ",8")
}

// Reading memory makes rr really go back, as it must for gdb.
func BenchmarkReverseStep(b *testing.B) {
	r := atFirstPosting(b)
	r.skipPostings(2000)
	perSecond(b, func() {
		r.resume("bs")
		r.ask("m" + r.symbol["balance"] + ",8")
	})
}

func BenchmarkRestoreCheckpoint(b *testing.B) {
	r := atFirstPosting(b)
	r.ask("qRRCmd:checkpoint:-1:" + hex.EncodeToString([]byte("here")))
	perSecond(b, func() {
		r.ask("vRun;;" + hex.EncodeToString([]byte("c1")))
		r.ask("vCont;c") // rr first reports where it is
		r.skipPostings(1)
	})
}
