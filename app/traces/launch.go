package traces

import (
	"bufio"
	"io"
	"regexp"
	"strings"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/roots"
	"github.com/rrscope/rrscope/app/sandbox"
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
	output, program := r.rrOutput.String(), view.Shorten(r.Command[0], 300)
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
	file, err := r.box.Open(r.box.LookPath(r.Command[0], r.Cwd, r.Env["PATH"]))
	if err != nil {
		return notFoundOn(r.box, program, r.Cwd)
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
	interpreter, _, _ = strings.Cut(strings.TrimSpace(interpreter), " ")
	return fault.New(fault.NotFound, "The program %q needs the interpreter %q, which was not found.", program, interpreter).
		Then("%s", whatIsSeen(r.box))
}

func notFoundOn(box *sandbox.Sandbox, program, dir string) error {
	return fault.New(fault.NotFound, "The program %q was not found (working directory %s).", view.Shorten(program, 300), dir).Then("%s", whatIsSeen(box))
}

func whatIsSeen(box *sandbox.Sandbox) string {
	switch name := box.Root().Name; name {
	case roots.HostName:
		return "Programs see the workspace and the host's system folders and toolchains. The operator can add folders with RRSCOPE_HOST_FOLDERS."
	case roots.ApplianceName:
		return `Here programs see only the workspace and the appliance's Debian. Set environment to "host" or to an image that has it.`
	default:
		return "Here programs see only the workspace and the image " + view.Shorten(name, 300) + "."
	}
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
	if match := missingLibrary.FindStringSubmatch(first); match != nil && root.Exit.Code == 127 {
		return fault.New(fault.NotFound, "%s needs the library %s: %s.", programName(root), match[1], match[2]).
			Then("If it lies outside the usual folders, set LD_LIBRARY_PATH in env. %s", whatIsSeen(r.box))
	}
	if match := missingVersion.FindStringSubmatch(first); match != nil {
		return fault.New(fault.NotFound, "%s needs version %s of %s, which its environment (%s) lacks.", programName(root), match[2], match[1], r.box.Root().Name).
			Then("Set environment to where it was built, or build it again.")
	}
	if match := missingSymbol.FindStringSubmatch(first); match != nil && root.Exit.Code == 127 {
		return fault.New(fault.NotFound, "%s needs the symbol %s, which none of its libraries has.", programName(root), match[1]).
			Then(`If the program never calls it, set LD_BIND_NOW to "" in env.`)
	}
	return nil
}
