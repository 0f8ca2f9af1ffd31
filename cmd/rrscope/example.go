package main

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"

	"github.com/rrscope/rrscope/app"
	"github.com/rrscope/rrscope/app/sandbox"
	"github.com/rrscope/rrscope/app/traces"
	"github.com/rrscope/rrscope/docker/examples"
)

const (
	exampleName    = "example"
	exampleProgram = "forked_child"
)

// recordExampleOnce records the bundled example, unless an earlier start did. One that was deleted stays deleted.
func recordExampleOnce(ctx context.Context, a *app.App) (recorded bool, err error) {
	marker := filepath.Join(a.Config.Data, "example-recorded")
	if _, err := os.Stat(marker); err == nil {
		return false, nil
	}
	if _, err := a.Traces.Find(exampleName); err == nil { // restored from a backup
		return false, os.WriteFile(marker, nil, 0o600)
	}
	if err := recordExample(ctx, a); err != nil {
		return false, err
	}
	return true, os.WriteFile(marker, nil, 0o600)
}

// recordExample works in a workspace of its own, so that it leaves nothing in the user's.
// That takes a second library on the same folder, so it must end before the service takes calls.
func recordExample(ctx context.Context, a *app.App) (err error) {
	cfg := a.Config
	if cfg.Workspace, err = os.MkdirTemp("", "rrscope-example-"); err != nil {
		return err
	}
	defer os.RemoveAll(cfg.Workspace)
	box, err := sandbox.New(cfg)
	if err != nil {
		return err
	}
	if err := compileExample(ctx, box, cfg.Workspace); err != nil {
		return err
	}
	library, err := traces.Open(cfg, box, a.Host)
	if err != nil {
		return err
	}
	defer library.Close()
	// It takes a fraction of a second, and cut short it would be no example.
	_, err = library.Record(context.WithoutCancel(ctx), traces.RecordRequest{Command: []string{"./" + exampleProgram}, Name: exampleName, Environment: "appliance"})
	return err
}

func compileExample(ctx context.Context, box *sandbox.Sandbox, dir string) error {
	file := exampleProgram + ".cc"
	source, err := examples.FS.ReadFile(path.Join(exampleProgram, file))
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, file), source, 0o644); err != nil {
		return err
	}
	var output sandbox.Excerpt
	if err := box.Run(ctx, sandbox.Spec{
		Argv:           []string{"g++", "-g", "-fdebug-prefix-map=" + dir + "=" + path.Join(examples.Dir, exampleProgram), file, "-o", exampleProgram},
		WriteWorkspace: true, Stdout: &output, Stderr: &output,
	}); err != nil {
		return fmt.Errorf("g++: %w: %s", err, &output)
	}
	return nil
}
