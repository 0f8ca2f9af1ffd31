package bench

import (
	"os"
	"testing"
	"time"

	"github.com/rrscope/rrscope/app/host"
	"github.com/rrscope/rrscope/app/sandbox"
	"github.com/rrscope/rrscope/app/traces"
	"github.com/rrscope/rrscope/mi"
)

// bare is plain `rr replay` driven over GDB/MI: the floor for any wrapper.
type bare struct {
	b       *testing.B
	gdb     *mi.Client
	process *sandbox.Process
}

// openBare returns once gdb is attached.
func (s *service) openBare(trace string) *bare {
	b := s.b
	if s.box == nil {
		s.box = must(sandbox.New(s.Config))
		s.host = must(host.Probe(b.Context(), s.Config, s.box))
	}
	path := s.Call(b, "trace_info", args{"trace": trace}).Str("path")
	stdin, input, _ := os.Pipe()
	output, stdout, _ := os.Pipe()
	s.started = time.Now()
	process := must(s.box.Start(sandbox.Spec{
		Argv: s.host.RR(s.host.Counter, "replay", "-q", "-i", "mi4", traces.MountPoint, "--", "-nx", "-q",
			"-iex", "set auto-load safe-path /", "-iex", "set debuginfod enabled off"),
		Mounts: []sandbox.Mount{{Host: path, Inside: traces.MountPoint}}, Stdin: stdin, Stdout: stdout,
	}))
	_, _ = stdin.Close(), stdout.Close()
	g := &bare{b, mi.NewClient(input, output, func() {}, time.Second), process}
	b.Cleanup(func() {
		process.Kill()
		g.gdb.Close()
		_, _ = input.Close(), output.Close()
	})
	g.do("-stack-info-frame")
	g.do("-gdb-set confirm off")
	return g
}

func (g *bare) do(operation string, arguments ...string) mi.Reply {
	reply, err := g.gdb.Do(g.b.Context(), operation, arguments...)
	if err != nil {
		g.b.Fatalf("%s %q: %v", operation, arguments, err)
	}
	return reply
}

func (g *bare) console(command string) string {
	return g.do("-interpreter-exec console", command).Output
}
