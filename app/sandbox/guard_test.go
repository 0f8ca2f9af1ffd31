package sandbox_test

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/rrscope/rrscope/app/sandbox"
	"github.com/rrscope/rrscope/app/testkit"
)

// startManyAndWait is the service that is killed. All its sandboxes hold its standard output.
func startManyAndWait(t *testing.T, dir string) {
	cfg, err := testkit.ConfigIn(dir)
	if err != nil {
		t.Fatal(err)
	}
	box, err := sandbox.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	for range 12 {
		go func() {
			if _, err := box.Start(sandbox.Spec{Argv: []string{"sleep", "120"}, Stdout: os.Stdout}); err == nil {
				_, _ = os.Stdout.WriteString("building\n")
			}
		}()
	}
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func TestASandboxThatIsBeingBuiltEndsWithTheService(t *testing.T) {
	const variable = "KILLED_SERVICE"
	if dir := os.Getenv(variable); dir != "" {
		startManyAndWait(t, dir)
		return
	}
	for building := 1; building <= 6; building++ {
		service := exec.Command(os.Args[0], "-test.run", "^"+t.Name()+"$")
		service.Env = append(os.Environ(), variable+"="+t.TempDir())
		_, _ = service.StdinPipe() // these fail only once it has started
		out, _ := service.StdoutPipe()
		if err := service.Start(); err != nil {
			t.Fatal(err)
		}
		lines := bufio.NewScanner(out)
		for range building {
			if lines.Scan(); lines.Text() != "building" {
				t.Errorf("the service said %q", lines.Text())
			}
		}
		_ = service.Process.Kill()
		_ = out.(*os.File).SetReadDeadline(time.Now().Add(30 * time.Second))
		if _, err := io.Copy(io.Discard, out); err != nil {
			t.Fatalf("a sandbox outlived the service: %v", err)
		}
		_ = service.Wait()
	}
}
