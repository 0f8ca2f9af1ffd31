package webtest

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rrscope/rrscope/app/config"
	"github.com/rrscope/rrscope/app/testkit"
)

// BuildFlags are those that this test was built with, so that Go's cache already holds most of what a build needs.
func BuildFlags() []string {
	info, _ := debug.ReadBuildInfo()
	if slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return []string{"-buildvcs=false", "-race"}
	}
	return []string{"-buildvcs=false"}
}

var buildBinary = sync.OnceValues(func() (string, error) {
	dir := filepath.Join(testkit.Root(), "build", "test")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	// Packages are tested side by side, and share the file so that it is linked once.
	binary := filepath.Join(dir, "rrscope")
	cmd := exec.Command("flock", slices.Concat([]string{dir, "go", "build", "-o", binary}, BuildFlags(), []string{"./cmd/rrscope"})...)
	cmd.Dir = testkit.Root()
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, out)
	}
	return binary, nil
})

// Binary builds the real rrscope and returns its path.
func Binary(t testing.TB) string {
	t.Helper()
	binary, err := buildBinary()
	must(t, err)
	return binary
}

// Environment returns this process's variables with the RRSCOPE_* ones that stand for cfg.
func Environment(cfg config.Config) []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "RRSCOPE_") })
	for name, value := range map[string]any{
		"DATA": cfg.Data, "WORKSPACE": cfg.Workspace, "USERLAND": cfg.Userland, "SOFTTICKS": cfg.Softticks,
		"HOST_TRACES": cfg.HostTraces, "HOME": cfg.Home, "COUNTER": cfg.Counter, "MICROARCH": cfg.Microarch,
		"NETWORK": cfg.Network, "SOURCE_MAP": strings.Join(cfg.SourceMap, ","), "MAX_REPLAYS": cfg.MaxReplays,
		"IDLE_TIMEOUT": cfg.IdleTimeout, "MAX_RECORD_TIME": cfg.MaxRecordTime, "MAX_TRACE_SIZE": cfg.MaxTraceBytes,
		"MAX_DATA_SIZE": cfg.MaxDataBytes, "MAX_MEMORY": cfg.MaxMemory, "MAX_PROCESSES": cfg.MaxProcesses,
		"KEEP_TRACES": cfg.KeepTraces, "KEEP_HISTORY": cfg.KeepHistory,
	} {
		env = append(env, fmt.Sprintf("RRSCOPE_%s=%v", name, value))
	}
	return append(env, "_RR_TRACE_DIR=", "GORACE=atexit_sleep_ms=0")
}

// Process is the real binary running `serve`, and a client of it.
type Process struct {
	*Client
	Config config.Config

	binary  string
	env     []string
	cmd     *exec.Cmd
	outputs []*transcript // one for each start
	ended   chan struct{}
}

// StartProcess runs the real binary on a loopback port until the test ends. It records no example
// and accepts Token, unless env, a list of NAME=value, says otherwise.
// A panic or a data race in it fails the test.
func StartProcess(t testing.TB, cfg config.Config, env ...string) *Process {
	t.Helper()
	p := StartBinary(t, Binary(t), cfg, env...)
	t.Cleanup(func() {
		p.Kill()
		for _, output := range p.outputs {
			if at := bugReport.FindStringIndex(output.String()); at != nil {
				t.Errorf("the service reported a bug:\n%.6000s", output.String()[at[0]:])
			}
		}
	})
	return p
}

var bugReport = regexp.MustCompile(`(?m)^(WARNING: DATA RACE|panic: |fatal error: |.* panicked")`)

// StartBinary is StartProcess for another build, such as an earlier release. Its bugs are not the test's.
func StartBinary(t testing.TB, binary string, cfg config.Config, env ...string) *Process {
	t.Helper()
	p := &Process{Config: cfg, binary: binary, env: env}
	t.Cleanup(p.Kill)
	found := p.start(t, "127.0.0.1:0")
	p.Client = Connect(t, found[1], found[2])
	return p
}

var readyLine = regexp.MustCompile(`(?s)Dashboard +(http://[^/\s]+)(?:/signin\?token=(\S+))?.*claude mcp add.*\n`)

func (p *Process) start(t testing.TB, address string) (found []string) {
	t.Helper()
	cmd, output, ended := exec.Command(p.binary, "serve"), &transcript{grew: make(chan struct{}, 1)}, make(chan struct{})
	cmd.Env = slices.Concat(Environment(p.Config), []string{"RRSCOPE_ADDR=" + address, "RRSCOPE_TOKEN=" + Token, "RRSCOPE_EXAMPLE=false"}, p.env)
	cmd.Stdout, cmd.Stderr = output, output
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	must(t, cmd.Start())
	p.cmd, p.outputs, p.ended = cmd, append(p.outputs, output), ended
	go func() {
		_ = cmd.Wait() // Terminate reads how it ended
		close(ended)
	}()
	for deadline := time.After(2 * time.Minute); found == nil; found = readyLine.FindStringSubmatch(p.Output()) {
		select {
		case <-output.grew:
		case <-ended:
			t.Fatalf("rrscope serve ended: %v\n%s", cmd.ProcessState, p.Output())
		case <-deadline:
			t.Fatalf("rrscope serve is not ready:\n%s", p.Output())
		}
	}
	if found[2] == "" {
		found[2] = Token
	}
	return found
}

// Pid returns the service's process id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Output returns what the service has printed and logged since its last start.
func (p *Process) Output() string { return p.outputs[len(p.outputs)-1].String() }

// Kill sends SIGKILL and waits for the end.
func (p *Process) Kill() {
	if p.cmd != nil {
		p.signal(syscall.SIGKILL)
	}
}

// Terminate sends SIGTERM, waits for the end and returns the exit status.
func (p *Process) Terminate() int {
	p.signal(syscall.SIGTERM)
	return p.cmd.ProcessState.ExitCode()
}

func (p *Process) signal(signal syscall.Signal) {
	_ = p.cmd.Process.Signal(signal) // it may have ended already
	<-p.ended
}

// Restart kills the service if it is running, and starts it again, with p.Config, on the same port and data.
func (p *Process) Restart(t testing.TB) {
	t.Helper()
	p.Kill()
	p.Disconnect()
	p.start(t, addressOf(p.URL))
	must(t, p.connect())
}

type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
	grew chan struct{}
}

func (tr *transcript) Write(data []byte) (int, error) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	select {
	case tr.grew <- struct{}{}:
	default:
	}
	return tr.text.Write(data)
}

func (tr *transcript) String() string {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return tr.text.String()
}
