package adapter

import (
	"cmp"
	"context"
	"regexp"
	"strings"

	"github.com/google/go-dap"

	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/view"
)

const (
	childrenPerPage = 100
	consoleHelp     = "In this console, `-exec COMMAND` runs a gdb command such as reverse-step or reverse-finish, and `-link` gives this moment's page."
)

// value is something that the editor can open: an expression's parts from a cursor on, or else a frame's variables.
type value struct {
	frame
	expression, cursor string
	parts              map[string]string // the expressions of those that the editor has been given, by name
}

// plain matches a value that has no parts. Whether a variable has any is known for certain only by opening it.
var plain = regexp.MustCompile(`^(-?[\d.]+(e[-+]\d+)?( '.*')?|true|false|nil|0x0|(0x[0-9a-f]+ (<.*> )?)?".*"|<optimized out>|)$`)

func (a *adapter) openable(in frame, expression, cursor string) int {
	return a.values.add(value{in, expression, cursor, map[string]string{}})
}

func (a *adapter) scopes(_ context.Context, asked dap.ScopesArguments) (dap.ScopesResponseBody, error) {
	in, err := a.frames.get(asked.FrameId)
	return dap.ScopesResponseBody{Scopes: []dap.Scope{{Name: "Locals", PresentationHint: "locals", VariablesReference: a.openable(in, "", "")}}}, err
}

func (a *adapter) variables(ctx context.Context, asked dap.VariablesArguments) (body dap.VariablesResponseBody, err error) {
	opened, err := a.values.get(asked.VariablesReference)
	if err == nil {
		err = a.choose(ctx, opened.frame)
	}
	if err != nil {
		return body, err
	}
	parts, cursor, err := a.partsOf(ctx, opened)
	body.Variables = []dap.Variable{}
	for _, part := range parts {
		shown := dap.Variable{Name: part.Name, Value: cmp.Or(string(part.Value), part.Error), Type: string(part.Type), EvaluateName: part.Expression}
		if part.Opens {
			shown.VariablesReference = a.openable(opened.frame, part.Expression, "")
		}
		opened.parts[part.Name], body.Variables = part.Expression, append(body.Variables, shown)
	}
	if cursor != "" {
		body.Variables = append(body.Variables, dap.Variable{Name: "more", Value: "...", VariablesReference: a.openable(opened.frame, opened.expression, cursor)})
	}
	return body, err
}

type localsPage struct {
	Locals []view.Var `json:"locals"`
	view.More
}

func (a *adapter) partsOf(ctx context.Context, v value) (parts []view.Child, cursor string, err error) {
	if v.expression != "" {
		page, err := call[session.OpenedValue](ctx, a, "value_open", arguments{Expression: v.expression, Count: childrenPerPage, Cursor: v.cursor})
		return page.Children, page.Cursor, err
	}
	var locals []view.Var
	for more := true; more && err == nil; more = cursor != "" {
		var page localsPage
		page, err = call[localsPage](ctx, a, "locals", arguments{Cursor: cursor})
		locals, cursor = append(locals, page.Locals...), page.Cursor
	}
	return variablesAsParts(locals), "", err
}

func variablesAsParts(locals []view.Var) (parts []view.Child) {
	for _, v := range locals {
		part := view.Child{Name: v.Name, Expression: v.Name, Value: v.Value, Type: v.Type, Error: v.Error, Opens: !plain.MatchString(string(v.Value))}
		if v.BeforeDeclaration && v.Error == "" {
			part.Value += " (not yet initialised)"
		}
		parts = append(parts, part)
	}
	return parts
}

func (a *adapter) frameOrFocus(id int) (frame, error) {
	if id == 0 {
		return a.focus, nil
	}
	return a.frames.get(id)
}

func (a *adapter) evaluate(ctx context.Context, asked dap.EvaluateArguments) (body dap.EvaluateResponseBody, err error) {
	in, err := a.frameOrFocus(asked.FrameId)
	if err == nil {
		err = a.choose(ctx, in)
	}
	if err != nil {
		return body, err
	}
	switch word, command, _ := strings.Cut(strings.TrimSpace(asked.Expression), " "); {
	case asked.Context == "repl" && word == "-exec":
		return a.execute(ctx, command)
	case asked.Context == "repl" && word == "-link":
		focus := view.Focus{ThreadID: in.thread, FrameNum: in.level}
		if in.thread > firstGoroutine {
			focus = view.Focus{}
		}
		return dap.EvaluateResponseBody{Result: a.Dashboard + view.MomentPath(a.Start.SessionID, a.stop.Moment, focus)}, nil
	}
	printed, err := call[session.Printed](ctx, a, "print", arguments{Expression: asked.Expression})
	if body.Result, body.Type = string(printed.Value), string(printed.Type); !plain.MatchString(body.Result) {
		body.VariablesReference = a.openable(in, asked.Expression, "")
	}
	return body, err
}

// execute runs a gdb command, which may move or select.
func (a *adapter) execute(ctx context.Context, command string) (dap.EvaluateResponseBody, error) {
	a.forgetPause()
	result, err := pausable[session.RawResult](ctx, a, "gdb_raw", arguments{Command: command})
	if a.selected = (frame{}); err != nil {
		result.Stop = new(a.whereNow(ctx))
	}
	if result.Stop != nil && result.Stop.Moment != a.stop.Moment {
		a.afterResponse = func() { a.arrive(*result.Stop) }
	}
	return dap.EvaluateResponseBody{Result: strings.TrimSpace(result.Output + string(result.Result) + "\n" + result.Note)}, err
}
