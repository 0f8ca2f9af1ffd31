package e2e

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rrscope/rrscope/app/testkit"
	"github.com/rrscope/rrscope/web/webtest"
)

// snapshot is everything about a session that must survive.
func snapshot(s session) string {
	var all []string
	for _, tool := range []string{"when", "registers", "threads_list", "backtrace", "source_path", "breakpoint_list", "checkpoint_list"} {
		all = append(all, s.call(tool).Text)
	}
	return strings.Join(append(all, s.raw("info signals").Str("output"), s.raw("show print pretty").Str("output")), "\n")
}

func TestASessionSurvivesSIGKILLOfTheService(t *testing.T) {
	t.Parallel()
	service := webtest.StartProcess(t, testkit.Config(t))
	s := record(t, service.Client, service.Config.Workspace, "testdata/maze.c", nil).open(t)
	s.call("breakpoint_set", args{"location": "main", "temporary": true})
	s.call("continue")
	s.call("breakpoint_set", args{"location": "lap", "condition": "number == 2"})
	s.raw("break malloc\ndisable 3\nset print pretty on\nhandle SIGPIPE nostop")
	s.call("handle_signal", args{"signal": "SIGUSR1", "print": false})
	s.call("catch", args{"event": "syscall", "filter": "execve"})
	s.call("checkpoint_create", args{"name": "main"})
	stop := s.call("continue")
	s.call("watchpoint_set", args{"expression": "block[100]"})
	s.call("breakpoint_delete", args{"breakpoint_id": s.call("breakpoint_set", args{"location": "fill"}).Int("breakpoint_id")})
	s.call("thread_select", args{"thread_id": stop.Int("thread_id")%2 + 1})
	s.call("frame_select", args{"frame_num": 1})
	s.call("checkpoint_create")
	before := snapshot(s)
	children := descendants(service.Pid())
	next := s.call("continue")
	s.call("checkpoint_restore", args{"checkpoint_id": 2})
	before = strings.Replace(before, before[strings.Index(before, `{"breakpoints"`):strings.Index(before, `{"checkpoints"`)], s.call("breakpoint_list").Text+"\n", 1)

	service.Restart(t)
	eventually(t, "the killed service's processes to end", func() bool { return !anyAlive(children) })
	equal(t, snapshot(s), before)
	expect(t, s.call("continue"), "moment", next.Str("moment"), "description", next.Str("description"))
	expect(t, s.call("breakpoint_set", args{"location": "spin"}), "breakpoint_id", 7)
	expect(t, s.call("checkpoint_restore", args{"checkpoint_id": 1}), "location.function", "main")
}

func TestManyClientsShareFewReplays(t *testing.T) {
	t.Parallel()
	service := webtest.Start(t, func(s *webtest.Settings) { s.MaxReplays = 8 })
	spin := record(t, service.Client, service.Config.Workspace, "testdata/spin.c", nil)
	var clients sync.WaitGroup
	for number := range 32 {
		client := webtest.Connect(t, service.URL, service.Token)
		clients.Go(func() {
			var id string
			call := func(tool string, arguments args) webtest.Reply {
				reply, err := client.Try(t.Context(), tool, merged(args{"session_id": id}, []args{arguments}))
				if live := service.App.Sessions.Live(); err != nil || live > 8 {
					t.Errorf("client %d, %s: %v, with %d live replays", number, tool, err, live)
				}
				return reply
			}
			id = call("session_create", args{"trace": spin.trace}).Str("session_id")
			call("breakpoint_set", args{"location": "turn", "condition": fmt.Sprint("i == ", number)})
			call("continue", args{"timeout": 600})
			if got := call("print", args{"expression": "i"}).Str("value"); got != fmt.Sprint(number) {
				t.Errorf("client %d was told %s", number, got)
			}
		})
	}
	clients.Wait()
}

func TestAnIdleSessionIsParked(t *testing.T) {
	t.Parallel()
	service := webtest.Start(t, func(s *webtest.Settings) { s.IdleTimeout = 50 * time.Millisecond })
	s := record(t, service.Client, service.Config.Workspace, "testdata/spin.c", nil).open(t)
	s.runTo("void turn")
	eventually(t, "the replay to be parked", func() bool { return service.App.Sessions.Live() == 0 })
	equal(t, s.print("i"), "0")
}

func TestOneReplayServesSessionsAndQueriesAlike(t *testing.T) {
	t.Parallel()
	service := webtest.Start(t, func(s *webtest.Settings) { s.MaxReplays = 1 })
	s := record(t, service.Client, service.Config.Workspace, "testdata/spin.c", nil).open(t)
	expect(t, s.call("calls", args{"location": "turn", "condition": "i < 60"}), "total", 60)
	s.runTo("void turn")
	expect(t, s.call("calls", args{"location": "turn", "condition": "i < 60", "cursor": "50"}), "hits.0.args.i", "50")
}
