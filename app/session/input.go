package session

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/replay"
)

const (
	// MaxExpression is the longest expression, location or condition, in bytes.
	MaxExpression = 4096
	// MaxNesting is how deeply brackets may nest in one. gdb's evaluator recurses.
	MaxNesting = 100
)

// Line checks and trims text that becomes part of one gdb command.
func Line(name, text string) (string, error) {
	text = strings.TrimSpace(strings.ReplaceAll(text, "\u00a0", " "))
	switch {
	case text == "":
		return "", fault.New(fault.Invalid, "The %s is empty.", name)
	case len(text) > MaxExpression:
		return "", fault.New(fault.Limit, "The %s is longer than %d bytes.", name, MaxExpression)
	case strings.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) && r != '\t' }):
		return "", fault.New(fault.Invalid, "The %s must be one line, with no control characters.", name)
	case nesting(text) > MaxNesting:
		return "", fault.New(fault.Limit, "The %s nests more than %d brackets.", name, MaxNesting)
	}
	return text, nil
}

func nesting(text string) (deepest int) {
	depth := 0
	for _, r := range text {
		switch r {
		case '(', '[', '{':
			depth++
		case ')', ']', '}':
			depth--
		}
		deepest = max(deepest, depth)
	}
	return deepest
}

var (
	// A variant of a Rust enum, such as Kind::Named, is a literal too.
	literals   = regexp.MustCompile(`\b[A-Z]\w*::[A-Z]\w*|"(\\.|[^"\\])*"|'(\\.|[^'\\])*'`)
	assignment = regexp.MustCompile(`(^|[^=!<>]|<<|>>)=($|[^=])`)
	callSites  = regexp.MustCompile(`[$\w]+\s*\(`)
	// These are answered from memory: operators, Go's and Rust's own words, and the methods in the scripts' operations.py.
	notCalls = strings.Fields(`sizeof alignof _Alignof typeof decltype len cap string Some Ok Err
		size length capacity empty is_empty front back first last at get count contains contains_key starts_with ends_with data c_str
		value has_value unwrap unwrap_err expect is_some is_none is_ok is_err borrow borrow_mut lock read load deref
		as_ref as_str as_slice as_deref as_bytes clone to_string top find end Load`)
)

// Condition checks an optional condition. gdb cannot call a function while it runs backwards.
func Condition(text string) (string, error) {
	if strings.TrimSpace(text) == "" {
		return "", nil
	}
	text, err := Line("condition", text)
	if assignment.MatchString(literals.ReplaceAllString(text, `""`)) {
		return "", fault.New(fault.Invalid, "A condition cannot assign (%s).", text).Then("To compare, write ==.")
	}
	for _, site := range callSites.FindAllString(literals.ReplaceAllString(text, `""`), -1) {
		if name := strings.TrimRight(site, "( \t"); name[0] != '$' && !slices.Contains(notCalls, name) {
			return "", fault.New(fault.Invalid, "A condition cannot call a function (%s).", name).
				Then(`Compare variables and members instead; == compares strings too.`)
		}
	}
	return text, err
}

var fileAndLine = regexp.MustCompile(`^([^"']*[^:"']):(\d+)$`)

// Linespec quotes the file in file:line, which gdb would split at spaces and commas, and expands its ~.
func (m *Manager) Linespec(location string) string {
	parts := fileAndLine.FindStringSubmatch(location)
	if parts == nil || strings.HasPrefix(location, "-") {
		return location
	}
	file := strings.TrimPrefix(strings.TrimSpace(parts[1]), "./")
	if strings.HasPrefix(file, "~/") {
		file = m.cfg.Resolve(file)
	}
	if strings.ContainsAny(file, " ,") {
		file = "'" + file + "'"
	}
	return file + ":" + parts[2]
}

// Watchable says why a value cannot be watched, if it cannot.
func Watchable(expression string, value replay.Value) error {
	switch {
	case value.OptimizedOut:
		return fault.New(fault.Invalid, "%s is optimised out here, so it has no memory to watch.", expression).
			Then("Try another frame or moment, or build with -O0.")
	case value.Address == 0:
		return fault.New(fault.Invalid, "%s is not in memory here (it is %s, in a register or computed), so it cannot be watched.", expression, value.Value).
			Then("Watch a variable or member that it comes from, or call value_origin.")
	case value.Size > maxWatchedBytes || value.Size == 0:
		return fault.New(fault.Limit, "%s is %d bytes, and the processor can watch from 1 to %d.", expression, value.Size, maxWatchedBytes).
			Then("Watch one member or element of it.")
	}
	return nil
}

// signalName accepts segv for SIGSEGV.
func signalName(text string) string {
	name := strings.ToUpper(strings.TrimSpace(text))
	switch {
	case name == "ALL":
		return "all"
	case strings.HasPrefix(name, "SIG") || strings.Trim(name, "0123456789") == "":
		return name
	}
	return "SIG" + name
}

// advise adds the next step to gdb's refusal.
func advise(err error, format string, args ...any) error {
	if failure, ok := errors.AsType[*fault.Error](err); ok && refused(err) && failure.Next == "" {
		return failure.Then(format, args...)
	}
	return err
}
