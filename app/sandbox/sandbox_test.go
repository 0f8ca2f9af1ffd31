package sandbox_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rrscope/rrscope/app/sandbox"
	"github.com/rrscope/rrscope/app/testkit"
)

func TestRRRecordsAndReplaysAsAnOrdinaryUser(t *testing.T) {
	cfg := testkit.Config(t)
	box, err := sandbox.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(cfg.Workspace, "private"), []byte("readable\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	const script = `rr() { env LD_PRELOAD=` + sandbox.Softticks + ` rr -A skylake "$@"; }
		id -u; test -r private && rr record -n -o trace cat private && rr replay -a trace`
	var out bytes.Buffer
	process, err := box.Start(sandbox.Spec{Argv: []string{"sh", "-c", script}, WriteWorkspace: true, Stdout: &out, Stderr: &out})
	if err != nil {
		t.Fatal(err)
	}
	if err := process.Wait(); err != nil || strings.HasPrefix(out.String(), "0\n") || strings.Count(out.String(), "readable") != 2 {
		t.Fatalf("%v\n%s", err, &out)
	}
}
