// Package runners reads a command as the user typed it, and keeps builds out of recordings.
//
// cargo, go and ctest run natively. Each is told to start its test programs through the
// record helper (docker/helpers), which has the service record that one program.
package runners

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/sandbox"
)

// Where a native command's sandbox has the helper, its socket, and the folder that Go builds in.
const (
	helper          = sandbox.Helpers + "/record"
	ctestLibrary    = sandbox.Helpers + "/ctest.so"
	HookMountPoint  = "/run/rrscope/hook"
	BuildMountPoint = "/run/rrscope/build"
)

// Job is how to carry out a command.
type Job struct {
	Argv   []string
	Dir    string
	Env    map[string]string // that the command itself sets
	Native bool              // Argv is not recorded: it starts the programs that are
	CTest  bool

	Programs []string // that it names, the main one last
}

// Setting is what is known of the place where a command will run.
type Setting struct {
	Dir, Home string
	Env       map[string]string
	// LookPath returns the path of a program or file, or "".
	LookPath func(name, dir string) string

	afterCMake bool // an earlier step may have generated files that are not there yet
}

// FromWords reads a command that was given as a list.
func FromWords(words []string, s Setting) Job {
	if len(words) == 1 && s.LookPath(words[0], s.Dir) == "" && looksLikeScript(words[0], s) {
		if job, err := FromScript(words[0], s); err == nil {
			return job
		}
	}
	job := Job{Argv: slices.Clone(words), Dir: s.Dir}
	// A shell that is named is recorded whole, builds included, unless it runs tests that can be recorded alone.
	if at := scriptIndex(words); at > 0 {
		if script, err := parse(words[at]); err == nil {
			job.Argv[at] = apply(words[at], job.hookScript(script, s))
		}
	} else if call := runnerIn(words, s); call != nil {
		job.Argv, job.Native, job.CTest = slices.Insert(job.Argv, call.after+1, call.flags...), true, call.ctest
	}
	job.Programs = append(job.Programs, words[0])
	return job
}

func looksLikeScript(text string, s Setting) bool {
	first, _, several := strings.Cut(strings.TrimSpace(text), " ")
	return strings.ContainsAny(text, "&|;<>\n") || (several && (strings.Contains(first, "=") || s.LookPath(first, s.Dir) != ""))
}

// scriptIndex returns where the script is in `sh -c SCRIPT` and its like, or 0.
func scriptIndex(words []string) int {
	if !slices.Contains([]string{"sh", "bash", "dash", "zsh"}, filepath.Base(words[0])) {
		return 0
	}
	for i := 1; i+1 < len(words) && strings.HasPrefix(words[i], "-"); i++ {
		if !strings.HasPrefix(words[i], "--") && strings.Contains(words[i], "c") {
			return i + 1
		}
	}
	return 0
}

// hookVariables are what makes the runners use the helper.
var hookVariables = map[string]string{
	"CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUNNER":  helper,
	"CARGO_TARGET_X86_64_UNKNOWN_LINUX_MUSL_RUNNER": helper,
	"GOTMPDIR":    BuildMountPoint,
	"GOCACHEPROG": sandbox.Helpers + "/gocache",
}

// Hook adds to a native job's variables those that make it use the helper.
func (j Job) Hook(env map[string]string) {
	for name, value := range hookVariables {
		env[name] = value
	}
	if _, chosen := env["CMAKE_BUILD_TYPE"]; !chosen {
		env["CMAKE_BUILD_TYPE"] = "Debug" // only for a new build folder. CMake's own default has no debug info.
	}
	if j.CTest {
		env["LD_PRELOAD"] = strings.TrimSuffix(ctestLibrary+":"+env["LD_PRELOAD"], ":")
	}
}

// unhook takes them out again, so that a test which itself runs cargo or go does so plainly.
func unhook(env map[string]string) {
	for name := range hookVariables {
		delete(env, name)
	}
	if others, hooked := strings.CutPrefix(env["LD_PRELOAD"], ctestLibrary); hooked && others == "" {
		delete(env, "LD_PRELOAD")
	} else if hooked {
		env["LD_PRELOAD"] = others[1:]
	}
}
