package e2e

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/web/webtest"
)

// visit is a moment and the registers that were seen there.
type visit struct {
	moment, registers, how string
}

// wander moves a session at random, and returns where it has been.
func wander(s session, random *rand.Rand, count int) (visits []visit) {
	moves := []func() (string, args){
		func() (string, args) { return "continue", nil },
		func() (string, args) { return "continue", nil },
		func() (string, args) { return "continue", nil },
		func() (string, args) { return "stepi", args{"count": 1 + random.IntN(4)} },
		func() (string, args) { return "stepi", args{"count": 1 + random.IntN(60)} },
		func() (string, args) { return "reverse_stepi", args{"count": 1 + random.IntN(3)} },
	}
	for _, location := range []string{"leaf", "write", "malloc", "on_signal", "usleep"} {
		s.call("breakpoint_set", args{"location": location})
	}
	s.call("breakpoint_set", args{"location": "main"})
	s.call("catch", args{"event": "syscall", "filter": "write"})
	watching := false
	for len(visits) < count {
		tool, arguments := moves[random.IntN(len(moves))]()
		stop := s.call(tool, arguments)
		if !watching && stop.Str("location.file") != "" { // lands inside `rep stosb`
			s.call("watchpoint_set", args{"expression": fmt.Sprintf("block[%d]", 1000+random.IntN(60000))})
			watching = true
		}
		if random.IntN(8) == 0 && stop.Str("reason") != "exited-normally" { // lands in a hot loop, or between threads
			tool = "run_to_event"
			stop = s.call(tool, args{"event": stop.Int("location.event") + 1})
		}
		visits = append(visits, visit{stop.Str("moment"), s.call("registers").Text, fmt.Sprint(tool, " to ", stop.Text)})
	}
	return visits
}

func TestRandomMomentsRestoreExactlyInFreshReplays(t *testing.T) {
	t.Parallel()
	maze := recorded(t, "maze.c")
	processes := shared.Call(t, "trace_processes", args{"trace": maze.trace})
	lastEvent := shared.Call(t, "trace_info", args{"trace": maze.trace}).Int("total_events")
	random := rand.New(rand.NewPCG(2026, 12))

	parent, child, afterExec := maze.open(t), maze.open(t, args{"pid": processes.Int("processes.1.pid")}), maze.open(t)
	afterExec.call("run_to_event", args{"event": lastEvent})
	afterExec.call("handle_signal", args{"signal": "SIGUSR1", "print": false})
	expect(t, afterExec.call("reverse_continue"), "reason", "no-history")
	visits := append(append(wander(parent, random, 120), wander(child, random, 40)...), wander(afterExec, random, 40)...)
	random.Shuffle(len(visits), func(i, j int) { visits[i], visits[j] = visits[j], visits[i] })

	// The shuffle changes process or program at most gotos, and each change starts a new rr and gdb.
	for part := range 2 {
		t.Run(fmt.Sprint("half ", part), func(t *testing.T) {
			t.Parallel()
			s := maze.open(t)
			for _, v := range visits[part*100:][:100] {
				reply, err := s.client.Try(t.Context(), "goto", args{"session_id": s.id, "moment": v.moment})
				if err != nil || reply.Str("moment") != v.moment {
					t.Errorf("after %s:\n%v %s", v.how, err, reply)
				} else if got := s.call("registers").Text; got != v.registers {
					t.Errorf("after %s:\n got %s\nwant %s", v.how, got, v.registers)
				}
			}
		})
	}
}

func TestMomentsWithEqualRegistersAreToldApart(t *testing.T) {
	t.Parallel()
	maze := recorded(t, "maze.c")
	s := maze.open(t)
	s.call("breakpoint_set", args{"location": "leaf"})
	first := s.call("continue")
	second := s.call("continue")
	for second.Int("thread_id") != first.Int("thread_id") {
		second = s.call("continue")
	}
	equal(t, second.Int("location.tick"), first.Int("location.tick"))
	for line, stop := range []webtest.Reply{first, second} {
		fresh := maze.open(t)
		fresh.call("goto", args{"moment": stop.Str("moment")})
		expect(t, fresh.call("backtrace"), "frames.1.line", maze.line(t, "static void twins")+1+line)
	}
}

func TestAWrongMomentFailsRatherThanLandNearby(t *testing.T) {
	t.Parallel()
	s := recorded(t, "tour.cc").open(t)
	stop := s.runTo("// third")
	s.fails("not a moment", "goto", args{"moment": "12"})
	s.fails("another recording", "goto", args{"moment": recorded(t, "spin.c").open(t).call("when").Str("moment")})
	near, err := moment.Parse(stop.Str("moment"))
	equal(t, err, nil)
	near.Digest++
	s.fails("did not pass through", "goto", args{"moment": near.String()})
	expect(t, s.call("when"), "moment", stop.Str("moment"))
	equal(t, s.print("counter"), "5")
}
