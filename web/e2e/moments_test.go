package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/web/webtest"
)

// visit is a stop and the registers that were seen there.
type visit struct {
	stop      webtest.Reply
	registers string
}

// wander moves a session at random, and returns so many different places where it has been.
func wander(s session, random *rand.Rand, count int) (visits []visit) {
	for _, location := range []string{"main", "leaf", "write", "malloc", "on_signal", "usleep"} {
		s.call("breakpoint_set", args{"location": location})
	}
	s.call("catch", args{"event": "syscall", "filter": "write"})
	start := s.call("continue")
	s.call("watchpoint_set", args{"expression": fmt.Sprintf("block[%d]", 1000+random.IntN(60000))}) // stops inside `rep stosb`
	for stop := start; len(visits) < count; {
		stop = moveAtRandom(s, random, stop)
		if !slices.ContainsFunc(visits, func(v visit) bool { return v.stop.Str("moment") == stop.Str("moment") }) {
			visits = append(visits, visit{stop, s.call("registers").Text})
		}
		if stop.Has("exit_code") {
			stop = s.call("goto", args{"moment": start.Str("moment")})
		}
	}
	return visits
}

func moveAtRandom(s session, random *rand.Rand, from webtest.Reply) webtest.Reply {
	if from.Has("watchpoint") && random.IntN(3) > 0 {
		// A hot loop follows. Its long runs last 1.5 million ticks; a thread that has no such tick left is refused.
		command := fmt.Sprint("seek-ticks ", from.Int("location.tick")+1+random.IntN(1_000_000))
		if reply, err := s.client.Try(s.t.Context(), "gdb_raw", args{"session_id": s.id, "command": command}); err == nil {
			return reply.Get("stop")
		}
	}
	switch random.IntN(8) {
	case 0:
		return s.call("stepi", args{"count": 1 + random.IntN(4)})
	case 1:
		return s.call("stepi", args{"count": 1 + random.IntN(60)})
	case 2:
		return s.call("reverse_stepi", args{"count": 1 + random.IntN(3)})
	case 3:
		return s.call("run_to_event", args{"event": from.Int("location.event") + 1})
	}
	return s.call("continue")
}

func shuffle[T any](random *rand.Rand, list []T) {
	random.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
}

func TestRandomMomentsRestoreExactlyInFreshReplays(t *testing.T) {
	t.Parallel()
	maze := recorded(t, "maze.c")
	childPid := shared.Call(t, "trace_processes", args{"trace": maze.trace}).Int("processes.1.pid")
	random := rand.New(rand.NewPCG(2026, 12))
	afterExec := maze.open(t)
	afterExec.call("run_to_event", args{"event": shared.Call(t, "trace_info", args{"trace": maze.trace}).Int("total_events")})
	afterExec.call("handle_signal", args{"signal": "SIGUSR1", "print": false})
	execEvent := afterExec.call("reverse_continue").Int("location.event")
	visits := slices.Concat(wander(maze.open(t), random, 100), wander(maze.open(t, args{"pid": childPid}), random, 50), wander(afterExec, random, 50))

	for kind, is := range map[string]func(stop webtest.Reply) bool{
		"in a hot loop":           func(stop webtest.Reply) bool { return stop.Str("location.function") == "spin" },
		"in a string instruction": func(stop webtest.Reply) bool { return stop.Has("watchpoint") },
		"in another thread":       func(stop webtest.Reply) bool { return stop.Int("thread_id") > 1 },
		"in libc":                 func(stop webtest.Reply) bool { return stop.Has("user_frame") },
		"at a system call":        func(stop webtest.Reply) bool { return stop.Str("reason") == "syscall-entry" },
		"in a forked child":       func(stop webtest.Reply) bool { return stop.Int("pid") == childPid },
		"after an exec":           func(stop webtest.Reply) bool { return stop.Int("location.event") > execEvent },
	} {
		if !slices.ContainsFunc(visits, func(v visit) bool { return is(v.stop) }) {
			t.Errorf("no moment is %s", kind)
		}
	}

	// Each change of process or program starts a new gdb, so the moments come in groups from one of them.
	for _, ofOne := range [][]visit{visits[:100], visits[100:150], visits[150:]} {
		shuffle(random, ofOne)
	}
	groups := slices.Collect(slices.Chunk(visits, 5))
	shuffle(random, groups)
	s := maze.open(t)
	for _, v := range slices.Concat(groups...) {
		reply, err := s.client.Try(t.Context(), "goto", args{"session_id": s.id, "moment": v.stop.Str("moment")})
		if err != nil || reply.Str("moment") != v.stop.Str("moment") {
			t.Errorf("going to %s:\n%v %s", v.stop, err, reply)
		} else if got := s.call("registers").Text; got != v.registers {
			t.Errorf("at %s:\n got %s\nwant %s", v.stop, got, v.registers)
		}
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
