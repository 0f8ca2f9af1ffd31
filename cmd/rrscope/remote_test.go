package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rrscope/rrscope/app/sandbox"
	"github.com/rrscope/rrscope/app/testkit"
	"github.com/rrscope/rrscope/store"
	"github.com/rrscope/rrscope/web/webtest"
)

func TestPush(t *testing.T) {
	s := webtest.Start(t)
	s.Call(t, "record", webtest.Args{"command": []string{"true"}, "name": "original"})
	_, archive := s.Request(t, "GET", "/api/traces/original", nil)
	dir := t.TempDir()
	file, link := filepath.Join(dir, "from CI.TAR.GZ"), filepath.Join(dir, "latest-trace")
	must(t, os.WriteFile(file, []byte(archive.Text), 0o600))
	must(t, exec.Command("cp", "-a", s.Call(t, "traces_list", nil).Str("traces.0.path"), filepath.Join(dir, "folder-0")).Run())
	must(t, os.Symlink("folder-0", link))

	push := func(args ...string) []string {
		return append([]string{"push", "--url", s.URL + "/mcp", "--token", s.Token}, args...)
	}
	for want, args := range map[string][]string{"from CI": push(file), "folder-0": push(link), "a&b": push(link, "--name", "a&b")} {
		if name := succeeds(t, s.Config, args...); name != want {
			t.Errorf("pushed as %q, not %q", name, want)
		}
		if got := s.Call(t, "trace_info", webtest.Args{"trace": want}); got.Int("total_events") == 0 {
			t.Error(got)
		}
	}
	fails(t, s.Config, "409 Conflict", push(file, "--name", "original")...)
	fails(t, s.Config, "is not an rr trace", push(dir)...)
	fails(t, s.Config, "The token is wrong", push(file, "--token", "wrong")...)
	fails(t, s.Config, "a token is needed", push(file, "--token", "")...)
}

func TestStdioBridge(t *testing.T) {
	s := webtest.Start(t)
	progress := make(chan string, 100)
	client := mcp.NewClient(&mcp.Implementation{Name: "piped", Version: "2"}, &mcp.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) { progress <- r.Params.Message },
	})
	bridge := command(t, s.Config, "stdio", "--url", s.URL, "--token", s.Token, "--tools", "core")
	session, err := client.Connect(t.Context(), &mcp.CommandTransport{Command: bridge}, nil)
	must(t, err)
	defer session.Close()
	if list, err := session.ListTools(t.Context(), nil); err != nil || len(list.Tools) == 0 || len(list.Tools) > 30 {
		t.Fatal(list, err)
	}

	ctx, cancel := context.WithCancel(t.Context())
	go func() { <-progress; cancel() }()
	slow := &mcp.CallToolParams{Name: "record", Arguments: webtest.Args{"command": []string{"sleep", "600"}}}
	slow.SetProgressToken("slow")
	audited := s.Audit.Changed()
	if _, err := session.CallTool(ctx, slow); err == nil {
		t.Error("a cancelled call succeeded")
	}
	select {
	case <-audited:
	case <-time.After(30 * time.Second):
		t.Fatal("the cancellation did not reach the service")
	}
	if rows, _ := s.Audit.Rows(t.Context(), store.AuditFilter{}); rows[0].Client != "piped/2 rrscope-stdio" || rows[0].Outcome == store.Running {
		t.Errorf("logged %+v", rows)
	}

	list := &mcp.CallToolParams{Name: "traces_list"}
	must(t, s.Close())
	if _, err := session.CallTool(t.Context(), list); err == nil || !strings.Contains(err.Error(), "cannot reach rrscope at "+s.URL) {
		t.Errorf("with the service down: %v", err)
	}
	s.Restart(t)
	if result, err := session.CallTool(t.Context(), list); err != nil || result.IsError {
		t.Errorf("with the service back: %v %+v", err, result)
	}
}

func TestPushPacksAFolderWithTheLocalRR(t *testing.T) {
	s, dir := webtest.Start(t), t.TempDir()
	record := s.App.Host.RR(s.App.Host.Counter, "record", "--no-syscall-buffer", "-o", "/out/loose", "true")
	must(t, s.App.Sandbox.Run(t.Context(), sandbox.Spec{Argv: record, Mounts: []sandbox.Mount{{Host: dir, Inside: "/out", Writable: true}}}))
	push := func() (string, error) {
		cmd := command(t, s.Config, "push", "--url", s.URL, "--token", s.Token, "loose")
		cmd.Dir, cmd.Env = dir, append(cmd.Env, "PATH="+dir)
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	if out, err := push(); err == nil || !strings.Contains(out, "Could not run `rr pack` here") || !strings.Contains(out, "not packed") {
		t.Errorf("with no rr: %v\n%s", err, out)
	}
	userlandRR := fmt.Sprintf("#!/bin/sh\nPATH=%q exec %q run rr \"$@\"\n", os.Getenv("PATH"), filepath.Join(testkit.Root(), "docker/userland"))
	must(t, os.WriteFile(filepath.Join(dir, "rr"), []byte(userlandRR), 0o700))
	if out, err := push(); err != nil || !strings.Contains(out, "Sent ") {
		t.Fatalf("with rr: %v\n%s", err, out)
	}
	if got := s.Call(t, "trace_info", webtest.Args{"trace": "loose", "verify": true}); !got.Bool("verified") {
		t.Error(got)
	}
}
