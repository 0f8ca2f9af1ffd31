package score

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Fault is a change that makes a built program give a wrong result.
type Fault struct {
	Change
	Dir              string   // holds the program and its source
	Failing, Passing []string // commands of that program
	Text             string   // what Failing prints wrongly
}

// Subject is a body of code to plant faults in.
type Subject interface {
	Name() string
	// Dir is where it keeps its work. It differs for each version of the code and the workload.
	Dir() string
	changes(ctx context.Context, seed uint64) ([]Change, error)
	// plant builds the changed program in the fault's folder and fills in the rest. It reports whether the change
	// gives a wrong result: one that does not compile, crashes, hangs or changes nothing is of no use.
	plant(ctx context.Context, fault *Fault) (bool, error)
	// AllPassing returns a command that runs all of the workload that a faulty program gets right.
	AllPassing(ctx context.Context, fault Fault) ([]string, error)
}

// Plant returns a seed's faults in a subject, of each kind in turn and each on a line of its own.
// What it learns of each change it keeps on disk.
func Plant(ctx context.Context, subject Subject, seed uint64, count int) (faults []Fault, err error) {
	changes, err := subject.changes(ctx, seed)
	if err != nil {
		return nil, err
	}
	untried, left := shuffledByKind(changes, seed), len(changes)
	for turn := 0; len(faults) < count; turn++ {
		if left == 0 {
			return nil, fmt.Errorf("%s has only %d faults that change a result", subject.Name(), len(faults))
		}
		for kind, had := Kinds[turn%len(Kinds)], len(faults); len(faults) == had && len(untried[kind]) > 0; left-- {
			change := untried[kind][0]
			untried[kind] = untried[kind][1:]
			if slices.ContainsFunc(faults, func(f Fault) bool { return f.File == change.File && f.Line == change.Line }) {
				continue
			}
			fault, err := try(ctx, subject, change)
			if err != nil {
				return nil, fmt.Errorf("%v: %w", change, err)
			}
			if fault != nil {
				faults = append(faults, *fault)
			}
		}
	}
	return faults, nil
}

// try returns nil for a change that is of no use.
func try(ctx context.Context, subject Subject, change Change) (*Fault, error) {
	dir := filepath.Join(subject.Dir(), digest(change.String()))
	return cached(dir+".json", func() (*Fault, error) {
		fault := &Fault{Change: change, Dir: dir}
		wrong, err := subject.plant(ctx, fault)
		if err = errors.Join(err, ctx.Err()); err != nil || !wrong {
			return nil, errors.Join(err, os.RemoveAll(dir))
		}
		return fault, nil
	})
}

func cached[T any](path string, work func() (T, error)) (value T, err error) {
	if text, err := os.ReadFile(path); err == nil && json.Unmarshal(text, &value) == nil {
		return value, nil
	}
	if value, err = work(); err != nil {
		return value, err
	}
	text, err := json.Marshal(value)
	return value, errors.Join(err, writeFile(path, string(text)))
}

func digest(parts ...string) string {
	return fmt.Sprintf("%.6x", sha256.Sum256([]byte(strings.Join(parts, "\x00"))))
}

func writeFile(path, text string) error {
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644))
}

// output runs a tool that must succeed.
func output(ctx context.Context, dir string, argv ...string) (string, error) {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	var complaint strings.Builder
	cmd.Dir, cmd.Stderr = dir, &complaint
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%.2000s", cmd, err, complaint.String())
	}
	return string(out), nil
}

// compiles runs a compiler. Its refusal is an answer, and only its absence is an error.
func compiles(ctx context.Context, dir string, argv ...string) (bool, error) {
	_, err := output(ctx, dir, argv...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		return false, nil
	}
	return err == nil, err
}

// runFaulty returns what a program printed and its exit status, which is -1 after a signal. A faulty program
// may loop, grow or print for ever. Its limit is of processor time, so that load does not decide which faults are kept.
func runFaulty(ctx context.Context, dir string, argv ...string) (printed string, status int, err error) {
	file, err := os.CreateTemp("", "printed")
	if err != nil {
		return "", 0, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	limits := []string{"--cpu=2", "--data=1000000000", "--fsize=1000000", "--core=0"}
	cmd := exec.CommandContext(ctx, "prlimit", append(limits, argv...)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, file, file
	if err := cmd.Run(); cmd.ProcessState == nil {
		return "", 0, err
	}
	text, err := os.ReadFile(file.Name())
	return string(text), cmd.ProcessState.ExitCode(), err
}

func typable(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
}

// nearest returns the index closest to from at which ok holds, or -1.
func nearest(count, from int, ok func(i int) bool) int {
	for distance := 1; distance < count; distance++ {
		for _, i := range []int{from - distance, from + distance} {
			if 0 <= i && i < count && ok(i) {
				return i
			}
		}
	}
	return -1
}
