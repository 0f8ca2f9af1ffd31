package runners

import (
	"path/filepath"
	"slices"
	"strings"
)

// This file knows the command lines of runners and of build tools. A word that a shell has yet to expand is "".

// runnerCall is a command that builds programs and runs them.
type runnerCall struct {
	after int // the word after which flags go
	flags []string
	ctest bool
}

// wrappers run the command that follows their own arguments.
var wrappers = []string{"env", "exec", "nice", "nohup", "stdbuf", "time", "timeout", "xvfb-run"}

// runnerIn returns nil unless the words call a runner.
func runnerIn(words []string, s Setting) *runnerCall {
	for i, word := range words {
		if call := runnerAt(filepath.Base(word), words[i+1:], s); call != nil {
			call.after += i
			return call
		}
		if !slices.Contains(wrappers, filepath.Base(words[0])) {
			break
		}
	}
	return nil
}

func runnerAt(tool string, args []string, s Setting) *runnerCall {
	switch at, verb := subcommand(args); {
	case tool == "cargo" && slices.Contains([]string{"test", "t", "run", "r", "bench", "nextest"}, verb):
		return &runnerCall{}
	case tool == "go" && (verb == "test" || verb == "run"):
		if rest := args[at+1:]; len(rest) > 1 && rest[0] == "-C" { // it has to come first
			at += 2
		}
		return &runnerCall{after: at + 1, flags: goFlags(verb, append(strings.Fields(s.Env["GOFLAGS"]), args...))}
	case tool == "ctest" && !slices.Contains(args, "--build-and-test"), runsCTest(tool, args, s):
		return &runnerCall{ctest: true}
	}
	return nil
}

// subcommand finds the first word that is neither an option of cargo or go, nor its value, nor rustup's +toolchain.
func subcommand(args []string) (at int, verb string) {
	for ; at < len(args); at++ {
		if slices.Contains([]string{"-C", "-Z", "--config", "--color"}, args[at]) {
			at++
		} else if !strings.HasPrefix(args[at], "-") && !strings.HasPrefix(args[at], "+") {
			return at, args[at]
		}
	}
	return at, ""
}

// goFlags go before the user's own, which therefore win.
func goFlags(verb string, given []string) []string {
	// With -work the program is still there when its trace is packed, and for further attempts.
	flags, unoptimised := []string{"-exec=" + helper, "-work"}, "-N -l"
	if verb == "test" {
		flags = append(flags, "-o=/dev/null") // go strips a test program unless it is to be kept
	} else {
		flags, unoptimised = append(flags, "-ldflags=-s=0 -w=0"), "-N -l -dwarf=true"
	}
	if slices.ContainsFunc(given, func(arg string) bool { return strings.HasPrefix(strings.TrimLeft(arg, `-'"`), "gcflags") }) {
		return flags
	}
	// The packages named, those below, and since Go 1.25 all of the module. Not "all": that would compile the standard library again.
	for _, pattern := range []string{"", "./...=", "work="} {
		flags = append(flags, "-gcflags="+pattern+unoptimised)
	}
	return flags
}

// runsCTest spots the test target of a folder that CMake generated.
func runsCTest(tool string, args []string, s Setting) bool {
	option, ok := map[string]string{"make": "-C", "ninja": "-C", "cmake": "--build"}[tool]
	if !ok || !slices.Contains(args, "test") {
		return false
	}
	dir := "."
	if at := slices.Index(args, option); at >= 0 && at+1 < len(args) {
		dir = args[at+1]
	}
	return s.afterCMake || s.LookPath(dir+"/CTestTestfile.cmake", s.Dir) != ""
}

var compilers = []string{"cc", "c++", "gcc", "g++", "clang", "clang++", "musl-gcc", "rustc", "gfortran"}

// isBuild reports whether a command only builds.
func isBuild(words []string) bool {
	tool, _, _ := strings.Cut(filepath.Base(words[0]), "-1") // gcc-14
	_, verb := subcommand(words[1:])
	runs := slices.ContainsFunc(words[1:], func(word string) bool {
		return slices.Contains([]string{"test", "tests", "check", "run", "-P"}, word)
	})
	switch tool {
	case "cargo", "go":
		return verb == "build" || verb == "b" || verb == "generate"
	case "make", "ninja", "cmake", "meson", "configure":
		return !runs
	}
	return slices.Contains(compilers, tool)
}

// isPreparation reports whether a command may stand among builds without being worth recording.
func isPreparation(words []string) bool {
	return slices.Contains([]string{"cd", "export", "mkdir", "rm", "touch"}, words[0])
}
