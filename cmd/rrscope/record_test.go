package main

import (
	"bufio"
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rrscope/rrscope/app/testkit"
	"github.com/rrscope/rrscope/store"
	"github.com/rrscope/rrscope/web/webtest"
)

func TestRecordAndDiagnoseInATerminal(t *testing.T) {
	// So little patience makes the calls answer "running" first.
	s := webtest.Start(t, func(s *webtest.Settings) { s.Patience = 300 * time.Millisecond })
	dir := filepath.Join(s.Config.Workspace, "my café")
	must(t, os.Mkdir(dir, 0o777))
	testkit.Build(t, dir, filepath.Join(testkit.Root(), "docker/examples/forked_child/forked_child.cc"))
	testkit.Build(t, dir, "testdata/fee.c")
	inShell := func(args ...string) *exec.Cmd {
		cmd := command(t, s.Config, args...)
		cmd.Dir, cmd.Env, cmd.Stdin = dir, append(cmd.Env, "RRSCOPE_URL="+s.URL, "RRSCOPE_TOKEN="+s.Token, "MINE=mine"), strings.NewReader("typed\n")
		return cmd
	}
	for _, c := range []struct {
		args   []string
		status int
		says   []string
	}{
		{[]string{"record", "--name", "a b", "--", "./forked_child || true"}, 1, []string{
			"SIGSEGV", "came from, newest first", "nullptr", "Trace: " + s.URL + "/traces/a%20b", "Session: " + s.URL + "/sessions/",
		}},
		{[]string{"diagnose", "A B"}, 1, []string{"SIGSEGV", "| >", "nullptr", "the worker was lost"}},
		{[]string{"record", "./fee", "us"}, 134, []string{
			"Decided by:\n  | rate at fee.c:7: it went to line 9, not 8; domestic was 0", "fee.c:8: so this did not set percent", "the command line",
		}},
		{[]string{"record", "-e", "MINE", "-e", "X=1=2", "--input", "-", "sh", "-c", `cat; echo $MINE $X; printf '\033[31mred\033]0;title\a'`}, 0, []string{
			"| typed\n  | mine 1=2\n  | red\\x1b]0;title\\a\n",
		}},
		{[]string{"diagnose"}, 0, []string{"Session: "}},
		{[]string{"record", "--", "sh", "-c", "exit 7"}, 7, []string{"exited with code 7"}},
		{[]string{"record", "--", "sh", "-c", "kill -ABRT $$"}, 134, []string{"SIGABRT"}},
		{[]string{"record", "--timeout", "0.5", "--", "sleep", "600"}, 124, []string{"cut off"}},
		{[]string{"record", "--until-failure", "2", "--", "true"}, 0, []string{"None of 2 runs failed"}},
		{[]string{"record", "--cwd", "/", "--", "true"}, 125, []string{"outside the workspace"}},
		{[]string{"record"}, 125, []string{"name the command"}},
		{[]string{"record", "--timeout", "soon", "true"}, 125, []string{"write a length of time"}},
		{[]string{"diagnose", "none"}, 125, []string{"Trace not found"}},
		{[]string{"diagnose", "--token", "wrong"}, 125, []string{"rrscope: " + s.URL + " answered 401 Unauthorized: The token is wrong"}},
	} {
		cmd := inShell(c.args...)
		out, _ := cmd.CombinedOutput()
		for _, want := range c.says {
			if cmd.ProcessState.ExitCode() != c.status || !bytes.Contains(out, []byte(want)) {
				t.Errorf("%q: want status %d and %q, got %v:\n%s", c.args, c.status, want, cmd.ProcessState, out)
			}
		}
	}

	// A reply that has no form of its own is outlined.
	var outline strings.Builder
	history := s.Call(t, "value_history", webtest.Args{"session_id": s.Call(t, "diagnose", webtest.Args{"trace": "fee-0"}).Str("session_id"), "expression": "total"})
	must(t, terminal{&outline}.finding(suggestion{Tool: "value_history"}, []byte(history.Text)))
	if !regexp.MustCompile(`Writes:\n  \| main at fee.c:15: .*before: 200; after: 200.*\n  \|     total -= rate`).MatchString(outline.String()) {
		t.Error(outline.String())
	}

	slow := inShell("record", "--name", "slow", "--", "sleep", "600")
	progress, err := slow.StderrPipe()
	must(t, err)
	must(t, slow.Start())
	for lines := bufio.NewScanner(progress); lines.Scan() && !strings.HasSuffix(lines.Text(), "s)"); {
		t.Log(lines.Text())
	}
	must(t, slow.Process.Signal(os.Interrupt))
	if _ = slow.Wait(); slow.ProcessState.ExitCode() != statusInterrupted {
		t.Errorf("Ctrl-C ended it with %v", slow.ProcessState)
	}
	if rows, _ := s.Audit.Rows(t.Context(), store.AuditFilter{Tool: "interrupt"}); len(rows) != 1 {
		t.Errorf("the recording was left running: %+v", rows)
	}
}
