package session

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/view"
)

// MaxPoints is the most breakpoints, watchpoints and catchpoints that one session may have.
const MaxPoints = 500

// The four debug registers cover 8 aligned bytes each.
const maxWatchedBytes = 32

// BreakpointRequest describes a breakpoint.
type BreakpointRequest struct {
	Ref
	Location  string `json:"location" jsonschema:"A function, file:line or *address."`
	Condition string `json:"condition,omitempty" jsonschema:"Stop only when this expression is true. As print takes it, but it cannot call the program's functions."`
	Temporary bool   `json:"temporary,omitempty" jsonschema:"Delete it after its first hit."`
}

// Breakpoint is a new breakpoint.
type Breakpoint struct {
	BreakpointID int            `json:"breakpoint_id"`
	Locations    []CodeLocation `json:"locations"`
	Note         string         `json:"note,omitempty"`
}

// SetBreakpoint sets a breakpoint.
func (m *Manager) SetBreakpoint(ctx context.Context, request BreakpointRequest) (Breakpoint, error) {
	location, err := Line("location", request.Location)
	if err != nil {
		return Breakpoint{}, err
	}
	condition, err := Condition(request.Condition)
	if err != nil {
		return Breakpoint{}, err
	}
	return withRoom(ctx, m, request.Ref, func(ctx context.Context, l *live) (Breakpoint, error) {
		if strings.HasPrefix(location, "*") {
			if _, err := l.r.Do(ctx, "-data-read-memory-bytes", location[1:], "1"); err != nil {
				return Breakpoint{}, advise(err, "Address %s holds no code at this moment.", location[1:])
			}
		}
		chosen, err := l.chosenVersion(ctx, location)
		if err != nil {
			return Breakpoint{}, err
		}
		entry, err := l.r.InsertBreakpoint(ctx, cmp.Or(chosen, m.Linespec(location)), condition, request.Temporary)
		if err != nil {
			return Breakpoint{}, err
		}
		all := locationsOf(entry)
		result := Breakpoint{BreakpointID: entry.Int("number"), Locations: view.Fit(all, view.Budget)}
		if entry.Str("addr") == "<PENDING>" {
			result.Note = "No code loaded so far matches. It takes effect if a library or a later exec supplies it; otherwise check the spelling."
		} else if chosen != "" {
			result.Note = "This is the version of it that the loader chose for this process. The library's own calls stop there too."
		} else if len(result.Locations) < len(all) {
			result.Note = fmt.Sprintf("It has %d locations, and these are the first. Name one with file:line to narrow it.", len(all))
		}
		err = l.refreshPoints(ctx)
		if point := l.point(result.BreakpointID); point != nil {
			if point.Condition = condition; chosen != "" {
				point.Expression = location
			}
		}
		return result, err
	})
}

func withRoom[T any](ctx context.Context, m *Manager, ref Ref, work func(context.Context, *live) (T, error)) (T, error) {
	return with(ctx, m, ref, func(ctx context.Context, l *live) (result T, err error) {
		if len(l.Points) >= MaxPoints {
			return result, fault.New(fault.Limit, "A session can have %d breakpoints.", MaxPoints).Then("Delete some with breakpoint_delete.")
		}
		return work(ctx, l)
	})
}

// WatchpointRequest describes a watchpoint.
type WatchpointRequest struct {
	Ref
	Expression string `json:"expression" jsonschema:"Something in memory, in the selected frame: a variable, a member, *(int*)0x1234."`
	AccessType string `json:"access_type,omitempty" enum:"write,read,access" default:"write" jsonschema:"write stops when the value changes."`
}

// Watchpoint is a new watchpoint.
type Watchpoint struct {
	WatchpointID int    `json:"watchpoint_id"`
	Watchpoint   bool   `json:"watchpoint"`
	Expression   string `json:"expression"`
	Address      string `json:"address"`
	Size         int    `json:"size"`
	Value        string `json:"value"`
	Note         string `json:"note,omitempty"`
}

// SetWatchpoint watches the memory that an expression names now, whatever becomes of its scope.
func (m *Manager) SetWatchpoint(ctx context.Context, request WatchpointRequest) (Watchpoint, error) {
	expression, err := Line("expression", request.Expression)
	if err != nil {
		return Watchpoint{}, err
	}
	return withRoom(ctx, m, request.Ref, func(ctx context.Context, l *live) (Watchpoint, error) {
		value, err := l.r.Locate(ctx, expression)
		if err != nil {
			return Watchpoint{}, err
		}
		if err := Watchable(expression, value); err != nil {
			return Watchpoint{}, err
		}
		point := Point{Type: map[string]string{"read": "read watchpoint", "access": "acc watchpoint"}[request.AccessType]}
		if point.Watch, err = l.r.PinMoving(ctx, expression, value.Address); err != nil {
			return Watchpoint{}, err
		}
		added, err := l.addPoint(ctx, point.command())
		if err != nil {
			return Watchpoint{}, err
		}
		added.Expression, added.Watch = expression, point.Watch
		result := Watchpoint{added.ID, true, expression, view.Hex(value.Address), value.Size, value.Value, ""}
		if shared, err := l.markIfShared(ctx, added, value); err != nil {
			return result, err
		} else if shared {
			result.Note = sharedNote
		}
		return result, l.checkRoom(ctx, added.ID, "-break-delete")
	})
}

// addPoint runs a gdb command that makes one point.
func (l *live) addPoint(ctx context.Context, command string) (*Point, error) {
	if _, err := l.r.Console(ctx, command); err != nil {
		return nil, err
	}
	before := l.LastPoint
	if err := l.refreshPoints(ctx); err != nil {
		return nil, err
	}
	if l.LastPoint == before {
		return nil, fault.New(fault.Invalid, "gdb set nothing for %q.", command)
	}
	return l.point(l.LastPoint), nil
}

// checkRoom undoes the arming of a watchpoint that the processor has no room for.
func (l *live) checkRoom(ctx context.Context, id int, undo string) error {
	fit, err := l.r.WatchpointsFit(ctx)
	if err != nil || fit {
		return err
	}
	expression := l.point(id).Expression
	if _, err := l.r.Do(ctx, fmt.Sprint(undo, " ", id)); err != nil {
		return err
	}
	if err := l.refreshPoints(ctx); err != nil {
		return err
	}
	return fault.New(fault.Limit, "There is no room to watch %s: the processor watches four aligned pieces of up to 8 bytes in all.", expression).
		Then("Delete or disable another watchpoint, or watch a smaller member.")
}

// CatchRequest describes a catchpoint.
type CatchRequest struct {
	Ref
	Event  string `json:"event" enum:"throw,catch,syscall,signal" jsonschema:"throw and catch are C++ exceptions."`
	Filter string `json:"filter,omitempty" jsonschema:"For syscall and signal: the names to stop for, such as write or SIGUSR1."`
}

// Catchpoint is a new catchpoint.
type Catchpoint struct {
	CatchpointID int    `json:"catchpoint_id"`
	Event        string `json:"event"`
}

// Catch sets a catchpoint.
func (m *Manager) Catch(ctx context.Context, request CatchRequest) (Catchpoint, error) {
	var names []string
	for name := range strings.FieldsSeq(strings.ReplaceAll(request.Filter, ",", " ")) {
		switch request.Event {
		case "syscall":
			names = append(names, strings.ToLower(name))
		case "signal":
			names = append(names, signalName(name))
		}
	}
	return withRoom(ctx, m, request.Ref, func(ctx context.Context, l *live) (Catchpoint, error) {
		point, err := l.addPoint(ctx, strings.Join(append([]string{"catch", request.Event}, names...), " "))
		if err != nil {
			return Catchpoint{}, err
		}
		return Catchpoint{point.ID, request.Event}, nil
	})
}

// PointRequest names a breakpoint, watchpoint or catchpoint.
type PointRequest struct {
	Ref
	BreakpointID int `json:"breakpoint_id" jsonschema:"The id of a breakpoint, watchpoint or catchpoint."`
}

// PointChanged confirms a change.
type PointChanged struct {
	BreakpointID int `json:"breakpoint_id"`
}

// Change is something to do to a point: the end of its MI command.
type Change string

// The changes.
const (
	Delete  Change = "delete"
	Enable  Change = "enable"
	Disable Change = "disable"
)

// ChangePoint deletes, enables or disables a point.
func (m *Manager) ChangePoint(ctx context.Context, request PointRequest, change Change) (PointChanged, error) {
	id := request.BreakpointID
	return with(ctx, m, request.Ref, func(ctx context.Context, l *live) (PointChanged, error) {
		switch point := l.point(id); {
		case point == nil:
			return PointChanged{}, fault.New(fault.NotFound, "There is no breakpoint %d.", id).Then("Call breakpoint_list to see them.")
		case point.Dormant && change == Delete:
			l.Points = slices.DeleteFunc(l.Points, func(p Point) bool { return p.ID == id })
			return PointChanged{id}, nil
		case point.Dormant:
			point.Enabled = change == Enable
			return PointChanged{id}, nil
		}
		if _, err := l.r.Do(ctx, fmt.Sprintf("-break-%s %d", change, id)); err != nil {
			return PointChanged{}, err
		}
		if err := l.refreshPoints(ctx); err != nil || change != Enable || l.point(id).Watch == "" {
			return PointChanged{id}, err
		}
		return PointChanged{id}, l.checkRoom(ctx, id, "-break-disable")
	})
}

// ListedPoint is one entry of breakpoint_list. Some facts have two names, as clients of earlier servers expect.
type ListedPoint struct {
	BreakpointID int    `json:"breakpoint_id"`
	Type         string `json:"type"`
	Enabled      bool   `json:"enabled"`
	view.Place
	Condition view.Text `json:"condition"`
	HitCount  int       `json:"hit_count"`
	Temporary bool      `json:"temporary,omitempty"`
	Inactive  bool      `json:"inactive,omitempty" jsonschema:"it was set by address in another process"`

	Number     int    `json:"number"`
	Location   string `json:"location" jsonschema:"the location, expression or event that it was set on"`
	Times      int    `json:"times"`
	Watchpoint bool   `json:"watchpoint"`
}

// Points is a page of a session's points.
type Points struct {
	Breakpoints []ListedPoint `json:"breakpoints"`
	view.More
}

// PagedRef names a session and a page.
type PagedRef struct {
	Ref
	view.Page
}

// ListPoints returns a session's points. It needs no replay.
func (m *Manager) ListPoints(ctx context.Context, request PagedRef) (list Points, err error) {
	s, err := m.LoadOpen(ctx, request.Ref)
	if err != nil {
		return list, err
	}
	var all []ListedPoint
	for _, p := range s.Points {
		all = append(all, ListedPoint{
			BreakpointID: p.ID, Type: p.Type, Enabled: p.Enabled, Place: p.Place, Condition: view.Text(p.Condition),
			HitCount: p.Hits, Temporary: p.Temporary, Inactive: p.Dormant,
			Number: p.ID, Location: cmp.Or(p.Expression, p.Location, p.Catch), Times: p.Hits, Watchpoint: p.Watch != "",
		})
	}
	list.Breakpoints, list.More, err = view.PageOf(all, request.Page)
	return list, err
}
