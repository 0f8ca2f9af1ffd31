package traces

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/internal/roots"
	"github.com/rrscope/rrscope/app/internal/runners"
	"github.com/rrscope/rrscope/app/sandbox"
)

// This file settles the root that a command runs on, and its variables there.

// use reads the command for a root. With no environment named, a program that only the appliance has moves it there.
func (c *recorder) use(root roots.Root) (err error) {
	c.box, c.job = c.library.box.On(root), runners.Job{}
	setting := runners.Setting{Dir: c.Cwd, Home: c.library.cfg.Home, Env: c.Env}
	setting.LookPath = func(name, dir string) string { return c.box.LookPath(name, dir, c.env()["PATH"]) }
	if c.Script == "" {
		c.job = runners.FromWords(c.Command, setting)
	} else if c.job, err = runners.FromScript(c.Script, setting); err != nil {
		return err
	}
	if c.job.Dir, err = c.library.workingDirectory(c.job.Dir); err != nil {
		return err
	}
	if c.mayFallBack() && slices.ContainsFunc(c.job.Programs, c.onlyInAppliance) {
		return c.use(c.library.box.Root())
	}
	return checkCommand(RecordRequest{Command: c.job.Argv, Env: c.job.Env})
}

// env returns the command's variables.
func (c *recorder) env() map[string]string {
	env := c.box.Env()
	env["PWD"] = cmp.Or(c.job.Dir, c.Cwd)
	if c.Terminal {
		env["TERM"] = "xterm-256color"
	}
	return merged(env, c.Env, c.job.Env)
}

// passShims puts the Python that pyenv would choose first on the PATH. Its shims are
// shell scripts that start some forty processes, which would take longer to record than most tests.
func (c *recorder) passShims(ctx context.Context) {
	env := c.env()
	pyenv, folders := env["PYENV_ROOT"], filepath.SplitList(env["PATH"])
	isShim := func(folder string) bool { return within(folder, pyenv) && filepath.Base(folder) == "shims" }
	at := slices.IndexFunc(c.job.Programs, func(name string) bool { return isShim(filepath.Dir(c.box.LookPath(name, c.job.Dir, env["PATH"]))) })
	if at < 0 {
		return
	}
	var out sandbox.Excerpt
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	which := []string{pyenv + "/libexec/pyenv", "which", filepath.Base(c.job.Programs[at])}
	if c.box.Run(ctx, sandbox.Spec{Argv: which, Dir: c.job.Dir, Env: settings(env), Stdout: &out}) != nil {
		return // the shim will say why
	}
	if chosen := filepath.Dir(strings.TrimSpace(out.String())); within(chosen, pyenv) {
		folders = slices.Insert(folders, 0, chosen)
	} else { // the system's
		folders = slices.DeleteFunc(folders, isShim)
	}
	c.job.Env = merged(c.job.Env, map[string]string{"PATH": strings.Join(folders, ":")})
}

// merged returns variables with more, which win.
func merged(layers ...map[string]string) map[string]string {
	all := map[string]string{}
	for _, layer := range layers {
		maps.Copy(all, layer)
	}
	return all
}

// settings lists variables as NAME=value.
func settings(env map[string]string) (list []string) {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		list = append(list, name+"="+env[name])
	}
	return list
}

// program returns the plan for recording one program of the command.
func (c *recorder) program(argv []string, dir string, env map[string]string) plan {
	p := c.plan
	// Stepping backwards through the loader's lazy binding takes gdb minutes.
	p.Command, p.Script, p.Cwd, p.Env = argv, "", dir, merged(map[string]string{"LD_BIND_NOW": "1"}, env)
	return p
}

func (c *recorder) mayFallBack() bool { return c.Environment == "" && c.box.Root().Foreign() }

func (c *recorder) onlyInAppliance(program string) bool {
	appliance := c.library.box
	return c.box.LookPath(program, c.job.Dir, c.env()["PATH"]) == "" &&
		appliance.LookPath(program, c.job.Dir, cmp.Or(c.Env["PATH"], sandbox.DefaultEnv()["PATH"])) != ""
}

// What a shell or env says of a program that is missing.
var missingProgram = regexp.MustCompile(`(?m)^(?:.*: (\S+): (?:command )?not found|\S*env: .(\S+?).: No such file or directory|.*the interpreter "(\S+)".*)\r?$`)

// applianceMayServe reports whether a failure on the host was for want of something that the appliance has.
func (c *recorder) applianceMayServe(complaints string) bool {
	for _, match := range missingProgram.FindAllStringSubmatch(complaints, -1) {
		if c.onlyInAppliance(cmp.Or(match[1:]...)) {
			return true
		}
	}
	if library := missingLibrary.FindStringSubmatch(complaints); library != nil {
		return c.library.box.LookPath(filepath.Base(library[1]), "/", "/usr/lib/x86_64-linux-gnu") != ""
	}
	return missingVersion.MatchString(complaints) || missingSymbol.MatchString(complaints)
}

// firstAttempt carries out the command. One that was built in the appliance, or is a script that needs
// the appliance's programs, fails on the host in a way that cannot be seen beforehand: it is tried again there.
func (c *recorder) firstAttempt(ctx context.Context) (outcome, error) {
	c.passShims(ctx)
	o, err := c.attemptOnRoot(ctx)
	complaints := o.complaints(err)
	if !c.mayFallBack() || c.caller.Err() != nil || ctx.Err() != nil || !c.applianceMayServe(complaints) {
		return o, err
	}
	box, job := c.box, c.job
	if err == nil {
		c.warnings = []string{"The command lacked a program or library on the host, so it ran a second time, in the appliance. " +
			`Set environment to "appliance" to run it only there, or to "host" to see that failure.`}
	}
	if c.use(c.library.box.Root()) == nil {
		if again, err := c.attemptOnRoot(ctx); err == nil && !isForWant(again.complaints(nil)) {
			return again, nil
		}
	}
	c.box, c.job, c.warnings = box, job, nil
	return o, err
}

func isForWant(complaints string) bool {
	return slices.ContainsFunc([]*regexp.Regexp{missingProgram, missingLibrary, missingVersion, missingSymbol}, func(pattern *regexp.Regexp) bool {
		return pattern.MatchString(complaints)
	})
}

// complaints returns what was printed by an attempt that failed, or "".
func (o outcome) complaints(err error) (text string) {
	if err != nil {
		text = err.Error() + "\n"
	} else if len(o.failures()) == 0 {
		return ""
	}
	if o.native != nil {
		text += o.native.output.String()
	}
	for _, r := range o.runs {
		text += r.output.String()
	}
	return text
}
