package oracle

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

//go:embed truth.h
var header []byte

// Program is a generated program, and what the checker must know of it.
type Program struct {
	Seed     uint64
	Features []Feature
	CXX      bool
	Source   string

	functions []*function
	variables []variable
}

// function is one whose calls the program writes down.
type function struct {
	name       string
	number     int
	parameters []scalar
	result     scalar
	inlined    bool
	library    bool
	loopFirst  bool
	recursive  bool // its first argument is the depth that is left
	cost       int  // the most facts that one call can leave
}

// variable is one whose writes the program writes down.
type variable struct {
	name string
	kind scalar
}

// scalar is a C type. Every value that a program gives one fits a double exactly.
type scalar string

func (p *Program) has(feature Feature) bool { return slices.Contains(p.Features, feature) }

func (p *Program) String() string {
	return fmt.Sprintf("seed %d, %s %v", p.Seed, p.file(), p.Features)
}

func (p *Program) file() string {
	if p.CXX {
		return "program.cc"
	}
	return "program.c"
}

func (p *Program) compiler() string {
	compilers := [2]string{"gcc", "g++"}
	if p.has(Clang) {
		compilers = [2]string{"clang", "clang++"}
	}
	if p.CXX {
		return compilers[1]
	}
	return compilers[0]
}

// Build writes the source into dir and compiles it there, as "program".
func (p *Program) Build(ctx context.Context, dir string) error {
	if err := errors.Join(
		os.MkdirAll(dir, 0o755),
		os.WriteFile(filepath.Join(dir, "truth.h"), header, 0o644),
		os.WriteFile(filepath.Join(dir, p.file()), []byte(p.Source), 0o644),
	); err != nil {
		return err
	}
	level := "-O0"
	if p.has(Optimised) {
		level = "-O2"
	}
	compile := exec.CommandContext(ctx, p.compiler(), "-g", level, "-pthread", p.file(), "-o", "program")
	compile.Dir = dir
	if out, err := compile.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", compile, err, out)
	}
	return nil
}
