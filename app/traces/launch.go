package traces

import (
	"bufio"
	"io"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/view"
)

// This file explains a program that never reached its own code.

var (
	execFailed     = regexp.MustCompile(`(?m)^execve (?:of '.*' )?failed.*\((E[A-Z]+)\)`)
	missingLibrary = regexp.MustCompile(`error while loading shared libraries: (.+?): (.*)`)
	missingVersion = regexp.MustCompile(`: (\S+): version .(\S+). not found`)
	missingSymbol  = regexp.MustCompile(`symbol lookup error: .*undefined symbol: (\S+)`)
)

// execFailure returns nil unless rr said that it could not exec the program.
func (r *run) execFailure() error {
	output, program := r.output.String(), view.Shorten(r.Command[0], 300)
	if strings.Contains(output, "is a directory, not an executable") {
		return fault.New(fault.Invalid, "%q is a directory, not a program.", program)
	}
	match := execFailed.FindStringSubmatch(output)
	switch {
	case match == nil:
		return nil
	case match[1] == "ENOENT":
		return r.whyNotFound(program)
	case match[1] == "EACCES":
		return fault.New(fault.Invalid, "%q is not executable.", program).Then("Run chmod +x on it, or name its interpreter first.")
	case match[1] == "ENOEXEC":
		return fault.New(fault.Invalid, "%q is neither an x86-64 Linux program nor a script with a #! line.", program)
	}
	return fault.New(fault.Invalid, "%q cannot be run (%s).", program, match[1])
}

func (r *run) whyNotFound(program string) error {
	path := r.Command[0]
	if !filepath.IsAbs(path) {
		path = filepath.Join(r.Cwd, path)
	}
	file, err := r.draft.library.box.Open(path)
	if err != nil {
		missing := fault.New(fault.NotFound, "The program %q was not found (working directory %s).", program, r.Cwd)
		if len(r.Command) == 1 && strings.Contains(program, " ") {
			return missing.Then(`Give each argument as its own string, or use ["sh", "-c", "..."].`)
		}
		return missing.Then("Programs see only the workspace, %s, and the appliance's own /usr.", r.draft.library.cfg.Workspace)
	}
	defer func() { _ = file.Close() }()
	line, _ := bufio.NewReader(io.LimitReader(file, 256)).ReadString('\n')
	interpreter, isScript := strings.CutPrefix(strings.TrimSuffix(line, "\n"), "#!")
	if !isScript {
		_, interpreter = elfNames(file)
	}
	if strings.HasSuffix(interpreter, "\r") {
		return fault.New(fault.Invalid, "The script %q has Windows line endings, so its #! line names no interpreter.", program).
			Then("Save it with LF line endings.")
	}
	return fault.New(fault.NotFound, "The program %q needs the interpreter %q, which was not found.", program, strings.TrimSpace(interpreter)).
		Then("Copy that into the workspace and name it first in the command.")
}

// loaderFailure returns nil unless the dynamic loader gave up on the only process.
func (r *run) loaderFailure() error {
	root, output := r.index.Processes[0], r.output.String()
	if len(r.index.Processes) > 1 || root.Exit == nil || root.Exit.Code == 0 || len(output) > 4096 {
		return nil
	}
	// Only the loader's first words count: a program that printed anything before them did start.
	first, _, _ := strings.Cut(view.Printable(output), "\n")
	if args := root.LastImage().Args; len(args) == 0 || !strings.HasPrefix(first, args[0]+": ") {
		return nil
	}
	const supply = "Copy the library into the workspace and set LD_LIBRARY_PATH in env, or link it statically."
	if match := missingLibrary.FindStringSubmatch(first); match != nil && root.Exit.Code == 127 {
		return fault.New(fault.NotFound, "%s needs the library %s: %s.", programName(root), match[1], match[2]).Then(supply)
	}
	if match := missingVersion.FindStringSubmatch(first); match != nil {
		return fault.New(fault.NotFound, "%s needs version %s of %s, which the appliance lacks.", programName(root), match[2], match[1]).
			Then("Build it in the appliance by recording your build command, or link it statically.")
	}
	if match := missingSymbol.FindStringSubmatch(first); match != nil && root.Exit.Code == 127 {
		return fault.New(fault.NotFound, "%s needs the symbol %s, which none of its libraries has.", programName(root), match[1]).
			Then(`If the program never calls it, set LD_BIND_NOW to "" in env.`)
	}
	return nil
}
