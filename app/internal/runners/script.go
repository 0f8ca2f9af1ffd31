package runners

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/rrscope/rrscope/app/fault"
)

// FromScript reads a command that was given as one string. A shell is involved only if the string needs one.
func FromScript(text string, s Setting) (Job, error) {
	text = strings.TrimSpace(strings.ReplaceAll(text, "\r\n", "\n"))
	if path := expandHome(text, s.Home); s.LookPath(path, s.Dir) != "" { // it may have a space in it
		return FromWords([]string{path}, s), nil
	}
	script, err := parse(text)
	if err != nil {
		return Job{}, fault.New(fault.Invalid, "The command is not valid shell: %.300v.", err).Then("Correct it, or give the program and its arguments as a list.")
	}
	steps := chain(script)
	if len(steps) == 0 {
		return Job{}, fault.New(fault.Invalid, "The command is only a comment.")
	}
	job, after := Job{Dir: s.Dir}, s
	for len(steps) > 1 && changeDir(steps[0], &after) {
		steps = steps[1:]
	}
	if words, env := plainCall(steps[0], s.Home); len(steps) == 1 && words != nil && (!slices.Contains(builtins, words[0]) || s.LookPath(words[0], after.Dir) != "") {
		job = FromWords(words, after)
		job.Env = env
		return job, nil
	}
	edits := job.hookScript(script, after)
	// A program's HOME is not the user's, so the shell cannot be left to expand ~.
	edits = append(edits, homeEdits(script, s.Home)...)
	if rest := afterBuild(steps); rest != nil && !job.Native {
		text, job.Native = recordOnly(rest, text, edits), true
	} else {
		text = apply(text, edits)
	}
	shell := "sh"
	if s.LookPath("bash", s.Dir) != "" {
		shell = "bash"
	}
	job.Argv = []string{shell, "-c", text}
	job.Programs = slices.Insert(job.Programs, 0, shell)
	if words := leadingWords(steps[len(steps)-1]); len(words) > 0 && slices.Contains(job.Programs, words[0]) {
		job.Programs = append(job.Programs, words[0]) // rather than the end of its pipeline
	}
	return job, nil
}

func parse(text string) (*syntax.File, error) {
	// The parser recurses, and no real command nests like this.
	const maxBrackets = 2000
	if strings.Count(text, "(")+strings.Count(text, "{") > maxBrackets {
		return nil, fault.New(fault.Limit, "it has more than %d brackets", maxBrackets)
	}
	return syntax.NewParser().Parse(strings.NewReader(text), "")
}

// chain lists the commands that run one after another: those joined by &&, ; or a new line.
func chain(script *syntax.File) (steps []*syntax.Stmt) {
	var add func(*syntax.Stmt)
	add = func(step *syntax.Stmt) {
		if both, ok := step.Cmd.(*syntax.BinaryCmd); ok && both.Op == syntax.AndStmt && !step.Background && !step.Negated {
			add(both.X)
			add(both.Y)
		} else {
			steps = append(steps, step)
		}
	}
	for _, step := range script.Stmts {
		add(step)
	}
	return steps
}

// literal returns a word without its quotes, unless a shell would expand it.
func literal(word *syntax.Word, home string) (text string, ok bool) {
	ok = true
	for _, part := range word.Parts {
		switch part := part.(type) {
		case *syntax.Lit:
			ok = ok && !strings.ContainsAny(part.Value, "*?[{")
		case *syntax.DblQuoted:
			ok = ok && !slices.ContainsFunc(part.Parts, func(inner syntax.WordPart) bool { _, plain := inner.(*syntax.Lit); return !plain })
		case *syntax.SglQuoted:
		default:
			ok = false
		}
	}
	if !ok {
		return "", false
	}
	fields, err := expand.Fields(&expand.Config{Env: expand.ListEnviron("HOME=" + home)}, word)
	if err != nil || len(fields) != 1 {
		return "", false
	}
	return fields[0], true
}

// wordsOf returns a call's words, with "" for each that is not literal.
func wordsOf(call *syntax.CallExpr, home string) (words []string, allLiteral bool) {
	allLiteral = true
	for _, arg := range call.Args {
		word, ok := literal(arg, home)
		words, allLiteral = append(words, word), allLiteral && ok
	}
	return words, allLiteral
}

// plainCall returns the words and variables of a command that needs no shell, or nil.
func plainCall(step *syntax.Stmt, home string) (words []string, env map[string]string) {
	call, ok := step.Cmd.(*syntax.CallExpr)
	if !ok || step.Background || step.Negated || len(step.Redirs) > 0 {
		return nil, nil
	}
	env = map[string]string{}
	for _, assignment := range call.Assigns {
		if assignment.Append || assignment.Index != nil || assignment.Array != nil {
			return nil, nil
		}
		if env[assignment.Name.Value] = ""; assignment.Value != nil {
			if env[assignment.Name.Value], ok = literal(assignment.Value, home); !ok {
				return nil, nil
			}
		}
	}
	if words, ok = wordsOf(call, home); !ok || len(words) == 0 || words[0] == "" {
		return nil, nil
	}
	return words, env
}

// builtins are what every shell has, whether or not there is a program of the same name.
var builtins = strings.Fields(": . [ cd command echo eval exec exit false kill printf pwd read set source test trap true type ulimit umask wait")

// changeDir follows a plain cd, if that is what the step is.
func changeDir(step *syntax.Stmt, s *Setting) bool {
	words, _ := plainCall(step, s.Home)
	if len(words) != 2 || words[0] != "cd" || words[1] == "-" {
		return false
	}
	if dir := words[1]; filepath.IsAbs(dir) {
		s.Dir = filepath.Clean(dir)
	} else {
		s.Dir = filepath.Join(s.Dir, dir)
	}
	return true
}

// afterBuild returns the steps that follow a script's builds, if it starts with some.
func afterBuild(steps []*syntax.Stmt) (rest []*syntax.Stmt) {
	for i, step := range steps {
		words := leadingWords(step)
		if len(words) > 0 && isBuild(words) {
			rest = steps[i+1:]
		} else if len(words) == 0 || !isPreparation(words) {
			return rest
		}
	}
	return nil // nothing follows, so it is the build that is to be debugged
}

// leadingWords returns those of a command, or of the first in a pipeline.
func leadingWords(step *syntax.Stmt) (words []string) {
	if step.Background || slices.ContainsFunc(step.Redirs, func(r *syntax.Redirect) bool { return r.Hdoc != nil }) {
		return nil
	}
	switch command := step.Cmd.(type) {
	case *syntax.CallExpr:
		words, _ = wordsOf(command, "")
	case *syntax.DeclClause:
		words = []string{command.Variant.Value}
	case *syntax.BinaryCmd:
		if command.Op == syntax.Pipe || command.Op == syntax.PipeAll {
			words = leadingWords(command.X)
		}
	}
	return words
}

// recordOnly applies the edits, and puts the script's last steps behind the helper.
func recordOnly(steps []*syntax.Stmt, text string, edits []edit) string {
	split := steps[0].Pos().Offset()
	before := apply(text[:split], slices.DeleteFunc(slices.Clone(edits), func(e edit) bool { return e.start >= split }))
	rest := apply(text, edits)[len(before):]
	if words, env := plainCall(steps[0], "/"); len(steps) == 1 && words != nil && len(env) == 0 {
		return before + helper + " " + rest
	}
	return before + helper + ` "$0" -c ` + quote(rest)
}

// edit replaces a part of a script.
type edit struct {
	start, end uint
	text       string
}

func apply(text string, edits []edit) string {
	for _, e := range slices.SortedFunc(slices.Values(edits), func(a, b edit) int { return cmp.Compare(b.start, a.start) }) {
		text = text[:e.start] + e.text + text[e.end:]
	}
	return text
}

// hookScript notes the programs and runners that a script calls, and returns the edits that the runners need.
func (j *Job) hookScript(script *syntax.File, s Setting) (edits []edit) {
	for node := range syntax.Preorder(script) {
		call, ok := node.(*syntax.CallExpr)
		if !ok || len(call.Args) == 0 {
			continue
		}
		words, _ := wordsOf(call, s.Home)
		if words[0] != "" && !slices.Contains(builtins, words[0]) {
			j.Programs = append(j.Programs, words[0])
		}
		if runner := runnerIn(words, s); runner != nil {
			j.Native, j.CTest = true, j.CTest || runner.ctest
			at := call.Args[runner.after].End().Offset()
			insertion := edit{start: at, end: at}
			for _, flag := range runner.flags {
				insertion.text += " " + quote(flag)
			}
			edits = append(edits, insertion)
		}
		s.afterCMake = s.afterCMake || words[0] == "cmake"
	}
	return edits
}

func homeEdits(script *syntax.File, home string) (edits []edit) {
	for node := range syntax.Preorder(script) {
		if word, ok := node.(*syntax.Word); ok && len(word.Parts) > 0 {
			if first, ok := word.Parts[0].(*syntax.Lit); ok && (word.Lit() == "~" || strings.HasPrefix(first.Value, "~/")) {
				edits = append(edits, edit{first.Pos().Offset(), first.Pos().Offset() + 1, quote(home)})
			}
		}
	}
	return edits
}

func expandHome(path, home string) string {
	if strings.HasPrefix(path, "~/") {
		return filepath.Join(home, path[1:])
	}
	return path
}

// quote works in any shell. The library's own refuses a new line unless the shell is bash.
func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
