package adapter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/google/go-dap"

	"github.com/rrscope/rrscope/app/session"
)

// wish is a breakpoint that the editor wants. One with the same key is the same breakpoint.
type wish struct {
	key string
	set func() (dap.Breakpoint, error)
}

var errUnsupported = errors.New("rrscope has no hit counts, log messages or conditions on data")

// replace makes a group hold just the wishes, as each of the protocol's requests does. One that fails is unverified, and says why.
func (a *adapter) replace(ctx context.Context, group string, wishes []wish) (body dap.SetBreakpointsResponseBody, err error) {
	have, wanted := a.points[group], map[string]bool{}
	if have == nil {
		have = map[string]dap.Breakpoint{}
		a.points[group] = have
	}
	for _, w := range wishes {
		wanted[w.key] = true
	}
	for key, point := range have { // first, since watchpoints need the room
		if !wanted[key] {
			delete(have, key)
			_, failure := call[nothing](ctx, a, "breakpoint_delete", arguments{BreakpointID: point.Id})
			err = errors.Join(err, failure)
		}
	}
	if err != nil {
		a.say(err.Error())
	}
	body.Breakpoints = []dap.Breakpoint{}
	for _, w := range wishes {
		point, known := have[w.key]
		if !known {
			if point, err = w.set(); err != nil {
				point = dap.Breakpoint{Message: err.Error()}
			} else {
				have[w.key] = point
			}
		}
		body.Breakpoints = append(body.Breakpoints, point)
	}
	return body, nil
}

func (a *adapter) breakAt(ctx context.Context, location, condition string) (dap.Breakpoint, error) {
	set, err := call[session.Breakpoint](ctx, a, "breakpoint_set", arguments{Location: location, Condition: condition})
	point := dap.Breakpoint{Id: set.BreakpointID, Message: set.Note}
	if len(set.Locations) > 0 && strings.HasPrefix(string(set.Locations[0].Address), "0x") { // it is not pending
		point.Verified, point.Line = true, max(0, int(set.Locations[0].Line)-a.lineOffset)
	}
	return point, err
}

func (a *adapter) setBreakpoints(ctx context.Context, asked dap.SetBreakpointsArguments) (dap.SetBreakpointsResponseBody, error) {
	var wishes []wish
	file, unknown := "", error(nil)
	if len(asked.Breakpoints) > 0 {
		file, unknown = a.recordedName(ctx, asked.Source)
	}
	for _, b := range asked.Breakpoints {
		wishes = append(wishes, wish{fmt.Sprint(b, unknown), func() (dap.Breakpoint, error) {
			if unknown != nil || b.HitCondition+b.LogMessage != "" {
				return dap.Breakpoint{}, cmp.Or(unknown, errUnsupported)
			}
			return a.breakAt(ctx, fmt.Sprintf("%s:%d", file, b.Line+a.lineOffset), b.Condition)
		}})
	}
	if asked.Source.SourceReference != 0 {
		return a.replace(ctx, fmt.Sprint("copy ", asked.Source.SourceReference), wishes)
	}
	return a.replace(ctx, "file "+asked.Source.Path, wishes)
}

func (a *adapter) setFunctionBreakpoints(ctx context.Context, asked dap.SetFunctionBreakpointsArguments) (dap.SetBreakpointsResponseBody, error) {
	var wishes []wish
	for _, b := range asked.Breakpoints {
		wishes = append(wishes, wish{fmt.Sprintf("%q", b), func() (dap.Breakpoint, error) {
			if b.HitCondition != "" {
				return dap.Breakpoint{}, errUnsupported
			}
			return a.breakAt(ctx, b.Name, b.Condition)
		}})
	}
	return a.replace(ctx, "functions", wishes)
}

func (a *adapter) setExceptionBreakpoints(ctx context.Context, asked dap.SetExceptionBreakpointsArguments) (dap.SetBreakpointsResponseBody, error) {
	var wishes []wish
	for _, filter := range asked.Filters {
		wishes = append(wishes, wish{filter, func() (dap.Breakpoint, error) {
			set, err := call[session.Catchpoint](ctx, a, "catch", arguments{Event: filter})
			return dap.Breakpoint{Id: set.CatchpointID, Verified: true}, err
		}})
	}
	return a.replace(ctx, "exceptions", wishes)
}

// watch is a value that the editor may ask to watch. Its expression names it only in that frame, at that moment.
type watch struct {
	frame
	expression, moment string
}

// watchable is dap.DataBreakpointInfoResponseBody with an id that is a string or null.
type watchable struct {
	DataID      *string  `json:"dataId"`
	Description string   `json:"description"`
	AccessTypes []string `json:"accessTypes,omitempty"`
}

var accessTypes = map[dap.DataBreakpointAccessType]string{"read": "read", "readWrite": "access"}

func (a *adapter) dataBreakpointInfo(_ context.Context, asked dap.DataBreakpointInfoArguments) (_ watchable, err error) {
	w := watch{expression: asked.Name, moment: a.stop.Moment}
	if asked.VariablesReference == 0 {
		w.frame, err = a.frameOrFocus(asked.FrameId)
	} else {
		var holder value
		holder, err = a.values.get(asked.VariablesReference)
		w.frame, w.expression = holder.frame, holder.parts[asked.Name]
	}
	if err != nil || w.expression == "" {
		return watchable{Description: "No expression names it here."}, err
	}
	return watchable{new(strconv.Itoa(a.watches.add(w))), w.expression, []string{"write", "read", "readWrite"}}, nil
}

func (a *adapter) setDataBreakpoints(ctx context.Context, asked dap.SetDataBreakpointsArguments) (dap.SetBreakpointsResponseBody, error) {
	var wishes []wish
	for _, b := range asked.Breakpoints {
		wishes = append(wishes, wish{fmt.Sprintf("%q", b), func() (dap.Breakpoint, error) { return a.watchData(ctx, b) }})
	}
	return a.replace(ctx, "data", wishes)
}

func (a *adapter) watchData(ctx context.Context, b dap.DataBreakpoint) (dap.Breakpoint, error) {
	id, _ := strconv.Atoi(b.DataId) // 0 is no handle
	w, err := a.watches.get(id)
	if b.Condition+b.HitCondition != "" {
		return dap.Breakpoint{}, errUnsupported
	} else if err != nil || w.moment != a.stop.Moment {
		return dap.Breakpoint{}, errors.New("that value is from another stop: choose it again among the variables")
	} else if err := a.choose(ctx, w.frame); err != nil {
		return dap.Breakpoint{}, err
	}
	set, err := call[session.Watchpoint](ctx, a, "watchpoint_set", arguments{Expression: w.expression, AccessType: accessTypes[b.AccessType]})
	return dap.Breakpoint{Id: set.WatchpointID, Verified: true}, err
}
