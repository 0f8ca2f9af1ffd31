package main

import (
	"bytes"
	"net/http"
	"net/http/cookiejar"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rrscope/rrscope/app/testkit"
	"github.com/rrscope/rrscope/web/webtest"
)

// onASmallDisk runs the test again with a small file system, whose path it returns there. The first run gets "".
func onASmallDisk(t *testing.T) string {
	const variable = "SMALL_DISK"
	if disk := os.Getenv(variable); disk != "" {
		return disk
	}
	disk := t.TempDir()
	again := exec.CommandContext(t.Context(), "bwrap", "--dev-bind", "/", "/", "--size", "67108864", "--tmpfs", disk,
		"--setenv", variable, disk, os.Args[0], "-test.run", "^"+t.Name()+"$")
	if out, err := again.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return ""
}

// fill takes all of a disk but so many bytes.
func fill(t *testing.T, disk string, spare int64) {
	file, err := os.OpenFile(filepath.Join(disk, "other"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	must(t, err)
	defer file.Close()
	for block := make([]byte, 1<<20); err == nil; {
		_, err = file.Write(block)
	}
	info, err := file.Stat()
	must(t, err)
	must(t, file.Truncate(info.Size()-spare))
}

func TestAFullDiskCanBeClearedByAPersonOrACommand(t *testing.T) {
	disk := onASmallDisk(t)
	if disk == "" {
		return
	}
	cfg := testkit.Config(t)
	cfg.Data = filepath.Join(disk, "data")
	p := webtest.StartProcess(t, cfg)
	for _, name := range []string{"one", "two", "three"} {
		p.Call(t, "record", webtest.Args{"command": []string{"true"}, "name": name})
	}
	expect := func(status int, method, path, says string) {
		t.Helper()
		if got, body := p.Request(t, method, path, nil); got != status || !strings.Contains(body.Text, says) {
			t.Fatalf("%s %s: want %d and %q, got %d: %s", method, path, status, says, got, body)
		}
	}

	fill(t, disk, 2<<20)
	fails(t, cfg, "The disk has only 2.0 MiB free", "doctor")
	expect(http.StatusOK, "GET", "/host", "The disk has only 2.0 MiB free")

	fill(t, disk, 0)
	expect(http.StatusServiceUnavailable, "GET", "/healthz", "The disk is full")
	jar, _ := cookiejar.New(nil)
	response, err := (&http.Client{Jar: jar}).Get(p.URL + "/signin?token=" + p.Token)
	must(t, err)
	if must(t, response.Body.Close()); response.StatusCode != http.StatusOK || response.Request.URL.Path != "/" {
		t.Fatalf("signing in led to %s at %s", response.Status, response.Request.URL)
	}

	p.Terminate()
	fill(t, disk, 0)
	p.Restart(t)
	if !strings.Contains(p.Output(), "The disk has only") {
		t.Errorf("the start gave no warning:\n%s", p.Output())
	}
	fill(t, disk, 0)
	expect(http.StatusOK, "POST", "/traces/one/delete", "has been deleted")

	p.Kill()
	reserve := filepath.Join(cfg.Data, "rrscope.db-reserve")
	must(t, os.Remove(reserve))
	fill(t, disk, 0)
	fails(t, cfg, `no trace named "four"`, "trace", "delete", "four", "TWO")
	if list := succeeds(t, cfg, "trace", "list"); strings.Contains(list, "two") || !strings.Contains(list, "three") {
		t.Errorf("it lists:\n%s", list)
	}

	must(t, os.Remove(filepath.Join(disk, "other")))
	p.Restart(t)
	expect(http.StatusOK, "GET", "/healthz", "ok")
	expect(http.StatusOK, "GET", "/audit.jsonl?tool=trace_delete", `{"trace":"two"}`)
	if held, _ := os.ReadFile(reserve); !bytes.Equal(held, make([]byte, 16<<20)) {
		t.Errorf("the reserve grew back to %d bytes", len(held))
	}
}
