package oracle

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/rrscope/rrscope/web/webtest"
)

// Mismatch is an answer that is not what the program wrote down. An error in place of an answer is one too.
type Mismatch struct {
	Tool, Subject, Problem string
}

func (m Mismatch) String() string { return fmt.Sprintf("%s %s: %s", m.Tool, m.Subject, m.Problem) }

// Tools lists those that can be checked.
var Tools = []string{"calls", "value_history", "value_origin"}

// checker asks about one recording.
type checker struct {
	*Program
	truth
	client  *webtest.Client
	session string
}

// Check records the program that Build left in dir, which must be in the service's workspace, and asks about each of
// its functions and variables with some of the Tools. It returns the first difference in each answer, and deletes the trace.
func (p *Program) Check(ctx context.Context, client *webtest.Client, dir string, tools []string) (mismatches []Mismatch, err error) {
	recording, err := client.Try(ctx, "record", webtest.Args{"command": []string{"./program", "truth.txt"}, "cwd": dir})
	if err != nil {
		return nil, err
	}
	trace := webtest.Args{"trace": recording.Str("trace")}
	defer func() {
		_, deleting := client.Try(ctx, "trace_delete", trace)
		err = errors.Join(err, deleting)
	}()
	text, err := os.ReadFile(filepath.Join(dir, "truth.txt"))
	if err != nil || recording.Bool("failed") {
		return nil, errors.Join(fmt.Errorf("the program failed: %s", recording), err)
	}
	c := &checker{Program: p, client: client}
	if c.truth, err = parseTruth(string(text)); err != nil {
		return nil, err
	}
	opened, err := client.Try(ctx, "session_create", trace)
	if err != nil {
		return nil, err
	}
	c.session = opened.Str("session_id")
	if err = c.runToEnd(ctx); err == nil {
		mismatches = c.askAll(ctx, tools)
	}
	_, closing := c.ask(ctx, "session_close", nil)
	return mismatches, errors.Join(err, closing)
}

func (c *checker) ask(ctx context.Context, tool string, args webtest.Args) (webtest.Reply, error) {
	all := webtest.Args{"session_id": c.session}
	maps.Copy(all, args)
	return c.client.Try(ctx, tool, all)
}

func (c *checker) runToEnd(ctx context.Context) error {
	if _, err := c.ask(ctx, "handle_signal", webtest.Args{"signal": "SIGUSR1", "stop": false}); err != nil {
		return err
	}
	if _, err := c.ask(ctx, "breakpoint_set", webtest.Args{"location": "done", "temporary": true}); err != nil {
		return err
	}
	stop, err := c.ask(ctx, "continue", nil)
	if err == nil && stop.Str("location.function") != "done" {
		return fmt.Errorf("continue did not reach done: %s", stop)
	}
	return err
}

func (c *checker) askAll(ctx context.Context, tools []string) (mismatches []Mismatch) {
	check := func(tool, subject string, compare func() error) {
		if !slices.Contains(tools, tool) {
			return
		}
		if problem := compare(); problem != nil {
			mismatches = append(mismatches, Mismatch{tool, subject, problem.Error()})
		}
	}
	for _, f := range c.functions {
		check("calls", f.name, func() error { return c.checkCalls(ctx, f) })
	}
	last := c.functions[len(c.functions)-1]
	check("calls", last.name+" if "+condition, func() error { return c.checkCondition(ctx, last) })
	for number, v := range c.variables {
		check("value_history", v.name, func() error { return c.checkHistory(ctx, v, c.writes[number]) })
		check("value_origin", v.name, func() error { return c.checkOrigin(ctx, v, c.lastWrite(number)) })
	}
	return mismatches
}

// rows returns every row of a list, once its total is final.
func (c *checker) rows(ctx context.Context, tool, field string, args webtest.Args) (rows []webtest.Reply, err error) {
	args["limit"] = 1000
	for {
		page, err := c.ask(ctx, tool, args)
		if err != nil {
			return nil, err
		}
		rows = append(rows, page.List(field)...)
		switch {
		case page.Has("cursor"):
			args["cursor"] = page.Str("cursor")
		case !page.Bool("complete") || page.Int("total") != len(rows):
			return nil, fmt.Errorf("the list ends after %d rows, with total %d and complete %t", len(rows), page.Int("total"), page.Bool("complete"))
		default:
			return rows, nil
		}
	}
}
