package traces

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rrscope/rrscope/app/config"
	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/testkit"
)

func copyTrace(t *testing.T, trace *Trace, to string) string {
	t.Helper()
	check(t, os.CopyFS(to, os.DirFS(trace.Path)))
	return to
}

func TestFindTakesNamesAndPathsAsPeopleTypeThem(t *testing.T) {
	l := newLibrary(t)
	_, err := l.Find("")
	wantFault(t, err, fault.NotFound, "Trace not found: ", "no traces yet")
	_, trace := record(t, l, RecordRequest{Command: []string{"true"}, Name: " Café run "})
	for _, name := range []string{"", "latest", "Café run", "CAFE\u0301 RUN\r\n", "Café run/", trace.Path} {
		if found, err := l.Find(name); found != trace {
			t.Errorf("%q: %v", name, err)
		}
	}
	_, err = l.Record(t.Context(), RecordRequest{Command: []string{"true"}, Name: "cafe\u0301 run"})
	wantFault(t, err, fault.Conflict, `already a trace named "Café run"`)

	inWorkspace := copyTrace(t, trace, filepath.Join(l.cfg.Workspace, "ci", "job 7"))
	for _, name := range []string{"ci/job 7", "~/ci/job 7", inWorkspace} {
		if found, err := l.Find(name); err != nil || found.ID != trace.ID || found.Name != "job 7" || !found.ReadOnly {
			t.Errorf("%q: %v", name, err)
		}
	}
	check(t, l.Verify(t.Context(), must(l.Find(inWorkspace))))

	outside := copyTrace(t, trace, filepath.Join(t.TempDir(), "private"))
	check(t, os.Symlink(outside, filepath.Join(l.cfg.Workspace, "link")))
	copyTrace(t, trace, filepath.Join(l.staging, "draft"))
	for _, name := range []string{"nothing", "ci", outside, "link", "../staging/draft", l.cfg.Data, "a\x00b"} {
		_, err := l.Find(name)
		wantFault(t, err, fault.NotFound, "Trace not found: ")
	}
}

func TestDamagedTracesAreExplainedAndCanBeDeleted(t *testing.T) {
	l := newLibrary(t)
	_, trace := record(t, l, shell(":"))
	half := func(data []byte) []byte { return data[:len(data)/2] }
	for _, c := range []struct {
		file   string
		change func([]byte) []byte
		want   string
	}{
		{"events", half, "events file is truncated"},
		{"data", half, "data file is truncated"},
		{"tasks", func([]byte) []byte { return nil }, "tasks file is truncated"},
		{"version", half, "version file is truncated"},
		{"version", func(data []byte) []byte { return bytes.Replace(data, []byte("85"), []byte("84"), 1) }, "another version of rr: it has trace format 84"},
	} {
		dir := copyTrace(t, trace, filepath.Join(l.dir, "damaged"))
		must(l.Find("damaged"))
		rewrite(t, filepath.Join(dir, c.file), c.change)
		_, err := l.Find("damaged")
		wantFault(t, err, fault.Invalid, c.want, "again")
		must(l.Delete("damaged"))
	}
}

func TestDeleteAndPrune(t *testing.T) {
	l := newLibrary(t, func(c *config.Config) { c.KeepTraces = time.Hour })
	var deleted []string
	l.OnDelete = func(trace *Trace) { deleted = append(deleted, trace.Name) }
	_, trace := record(t, l, shell(":"))
	old := filepath.Join(copyTrace(t, trace, filepath.Join(l.dir, "old")), "version")
	check(t, os.Chtimes(old, time.Time{}, time.Now().Add(-2*time.Hour)))
	if pruned := must(l.Prune(time.Now())); !slices.Equal(pruned, []string{"old"}) {
		t.Error(pruned)
	}
	_, err := l.Delete("")
	wantFault(t, err, fault.Invalid, "Name the trace")
	sysroot := must(trace.Sysroot())
	must(l.Delete(trace.Name))
	_, err = l.Find(trace.Name)
	wantFault(t, err, fault.NotFound)
	if _, err := os.Stat(sysroot.Host); err == nil || !slices.Equal(deleted, []string{"old", "sh-0"}) || l.DiskUse() != 0 {
		t.Errorf("deleted %v; sysroot: %v", deleted, err)
	}
	wantNothingLeft(t, l)
}

// waitingProgram opens a named pipe in the workspace and then waits for ever.
// Reading the pipe blocks until the program is dead.
func waitingProgram(t *testing.T, cfg config.Config) (request RecordRequest, started func() *os.File) {
	pipe := filepath.Join(cfg.Workspace, "alive")
	check(t, unix.Mkfifo(pipe, 0o666))
	return shell("exec sleep 600 >alive"), func() *os.File { return must(os.Open(pipe)) }
}

func waitForEnd(t *testing.T, pipe *os.File) {
	t.Helper()
	must(new(bytes.Buffer).ReadFrom(pipe))
	check(t, pipe.Close())
}

func TestCloseEndsARecording(t *testing.T) {
	l := newLibrary(t)
	request, started := waitingProgram(t, l.cfg)
	ended := make(chan error)
	go func() {
		_, err := l.Record(context.Background(), request)
		ended <- err
	}()
	pipe := started()
	l.Close()
	wantNothingLeft(t, l)
	wantFault(t, <-ended, fault.Unavailable, "stopping")
	waitForEnd(t, pipe)
}

const childConfig = "RRSCOPE_TEST_CONFIG"

// inChild returns the command that runs this test again in another process, or nil in that process.
func inChild(t *testing.T, cfg *config.Config) *exec.Cmd {
	if text := os.Getenv(childConfig); text != "" {
		check(t, json.Unmarshal([]byte(text), cfg))
		return nil
	}
	*cfg = testkit.Config(t)
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), childConfig+"="+string(must(json.Marshal(cfg))))
	return cmd
}

func TestAKilledServiceLeavesNoProcessAndNoHalfTrace(t *testing.T) {
	var cfg config.Config
	service := inChild(t, &cfg)
	if service == nil {
		record(t, openLibrary(t, cfg), shell("exec sleep 600 >alive"))
		return
	}
	_, started := waitingProgram(t, cfg)
	check(t, service.Start())
	pipe := started()
	check(t, service.Process.Kill())
	_ = service.Wait()
	waitForEnd(t, pipe)
	if len(must(os.ReadDir(filepath.Join(cfg.Data, "staging")))) == 0 {
		t.Fatal("the recording left nothing to clean up")
	}
	wantNothingLeft(t, openLibrary(t, cfg))
}

func TestAFullDiskIsNamedAndTheLibraryGoesOn(t *testing.T) {
	var cfg config.Config
	if child := inChild(t, &cfg); child != nil {
		// bubblewrap can mount a small file system over the data directory with no privilege.
		child.Args = append([]string{"bwrap", "--dev-bind", "/", "/", "--size", "4194304", "--tmpfs", cfg.Data}, child.Args...)
		child.Path = must(exec.LookPath("bwrap"))
		if out, err := child.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		return
	}
	l := openLibrary(t, cfg)
	_, err := l.Record(t.Context(), shell("head -c 20000000 /dev/urandom >/dev/null"))
	wantFault(t, err, fault.Unavailable, "disk is full", "trace_delete")
	wantNothingLeft(t, l)

	_, trace := record(t, l, shell(":"))
	_, err = l.Record(t.Context(), shell(":")) // fills it while packing
	wantFault(t, err, fault.Unavailable, "disk is full")
	_, err = l.Import(t.Context(), "", bytes.NewReader(tarOf(t, trace.Path, "t")))
	wantFault(t, err, fault.Unavailable, "disk is full")
	must(l.Delete(trace.Name))
	wantNothingLeft(t, l)
}
