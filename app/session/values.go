package session

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/rrscope/rrscope/app/view"
)

const (
	maxListedValue = 1500
	maxMatches     = 500
	narrower       = "This is cut short. Call value_open for its parts a page at a time, or print one, such as v[1000]."
)

// PrintRequest is an expression to evaluate.
type PrintRequest struct {
	Ref
	Expression string `json:"expression" jsonschema:"In the language of the selected frame: x, p->next, *p, v[3], m[\"key\"].field, len(m), a[10]@5, $rax."`
}

// Printed is an expression's value.
type Printed struct {
	Expression string    `json:"expression"`
	Value      view.Text `json:"value"`
	Type       view.Text `json:"type"`
	Note       string    `json:"note,omitempty"`
}

// Print evaluates an expression in the selected frame.
func (m *Manager) Print(ctx context.Context, request PrintRequest) (Printed, error) {
	expression, err := Line("expression", request.Expression)
	if err != nil {
		return Printed{}, err
	}
	return with(ctx, m, request.Ref, func(ctx context.Context, l *live) (Printed, error) {
		result, err := l.r.Evaluate(ctx, expression)
		if err != nil {
			return Printed{}, l.adviseScope(err)
		}
		result = view.Brief([]view.Var{result}, view.Budget-len(expression))[0]
		printed := Printed{Expression: expression, Value: result.Value, Type: result.Type}
		if text := string(result.Value); strings.Contains(text, "...}") || strings.HasSuffix(text, "...") || strings.Contains(text, "... (") {
			printed.Note = narrower
		} else if strings.Contains(text, "<optimized out>") {
			printed.Note = "The compiler kept no copy of this here. Try an earlier moment in the function, the caller's frame, or a build with -O0."
		}
		return printed, nil
	})
}

// adviseScope says where a name that gdb does not know might be found.
func (l *live) adviseScope(err error) error {
	switch message := err.Error(); {
	case strings.HasPrefix(message, "Cannot access memory"):
		return advise(err, "That address is not mapped at this moment, or the expression assigns to it: a recording cannot be changed.")
	case !strings.HasPrefix(message, "No symbol"):
		return err
	case l.Stop.UserFrame != nil && l.Selection.Goroutine == 0 && l.Selection.Level < l.Stop.UserFrame.FrameNum:
		return advise(err, "The selected frame is in a library: call frame_select with frame_num %d for your own code.", l.Stop.UserFrame.FrameNum)
	}
	return advise(err, "Call locals to see what is in scope, or frame_select for another frame.")
}

// Variables is a page of the selected frame's variables.
type Variables struct {
	Variables []view.Var
	Note      string
	view.More
}

// Variables returns the selected frame's arguments and, unless told otherwise, its locals.
func (m *Manager) Variables(ctx context.Context, request PagedRef, onlyArguments bool) (Variables, error) {
	return with(ctx, m, request.Ref, func(ctx context.Context, l *live) (result Variables, err error) {
		all, err := l.r.Variables(ctx, onlyArguments)
		if err != nil {
			return result, err
		}
		if len(all) == 0 {
			if frame, err := l.r.Selected(ctx); err != nil {
				return result, err
			} else if frame.File == "" {
				result.Note = fmt.Sprintf("There is no debug info for %s. Select a frame of your own code with frame_select.", frame.Place())
			}
		}
		result.Variables, result.More, err = view.PageOf(view.Brief(all, maxListedValue), request.Page)
		return result, err
	})
}

// RegistersRequest chooses registers.
type RegistersRequest struct {
	Ref
	AllRegisters bool  `json:"all_registers,omitempty" jsonschema:"Include segment, floating-point and vector registers."`
	GPOnly       *bool `json:"gp_only,omitempty" jsonschema:"The opposite of all_registers."`
}

// Registers maps names to values in hex.
type Registers struct {
	Registers map[string]string `json:"registers"`
}

// Registers returns the selected frame's registers.
func (m *Manager) Registers(ctx context.Context, request RegistersRequest) (Registers, error) {
	return with(ctx, m, request.Ref, func(ctx context.Context, l *live) (Registers, error) {
		values, err := l.r.RegisterValues(ctx, request.AllRegisters || (request.GPOnly != nil && !*request.GPOnly))
		return Registers{values}, err
	})
}

// MemoryRequest describes memory to show.
type MemoryRequest struct {
	Ref
	Address  string `json:"address" jsonschema:"An address, or an expression for one such as &x or $sp."`
	Count    int    `json:"count,omitempty" default:"16" min:"1" max:"4096" jsonschema:"How many units."`
	Format   string `json:"format,omitempty" enum:"x,d,s,i,u,t,f,a,c" default:"x" jsonschema:"Hex, decimal, string, instruction, unsigned, binary, float, address or character."`
	UnitSize string `json:"unit_size,omitempty" enum:"b,h,w,g" jsonschema:"1, 2, 4 or 8 bytes. The default is w, or b for strings and characters."`
}

// Memory is a list of addresses and values.
type Memory struct {
	Address string     `json:"address"`
	Data    [][]string `json:"data" jsonschema:"pairs of address and value"`
	Note    string     `json:"note,omitempty"`
}

func (r MemoryRequest) unit() string {
	switch {
	case r.Format == "a":
		return "g"
	case r.UnitSize != "":
		return r.UnitSize
	case r.Format == "s" || r.Format == "c":
		return "b"
	}
	return "w"
}

// ExamineMemory shows memory as gdb's x command does.
func (m *Manager) ExamineMemory(ctx context.Context, request MemoryRequest) (Memory, error) {
	address, err := Line("address", request.Address)
	if err != nil {
		return Memory{}, err
	}
	return with(ctx, m, request.Ref, func(ctx context.Context, l *live) (Memory, error) {
		output, err := l.r.Console(ctx, fmt.Sprintf("x/%d%s%s %s", request.Count, request.Format, request.unit(), address))
		all := parseMemory(output, request)
		if err != nil && (!refused(err) || len(all) == 0) {
			return Memory{}, err
		}
		result := Memory{Address: address, Data: view.Fit(all, view.Budget)}
		if len(result.Data) < len(all) {
			result.Note = "This is cut short. For the rest, start at " + all[len(result.Data)][0] + "."
		} else if err != nil {
			result.Note = err.Error()
		}
		return result, nil
	})
}

func parseMemory(output string, request MemoryRequest) (data [][]string) {
	size := uint64(1) << strings.Index("bhwg", request.unit())
	for line := range strings.Lines(view.Printable(output)) {
		label, rest, _ := strings.Cut(strings.TrimLeft(line, "=> "), ":\t")
		first, _, _ := strings.Cut(label, " ")
		address, err := strconv.ParseUint(first, 0, 64)
		values := strings.Split(strings.TrimSpace(rest), "\t")
		if request.Format == "s" || request.Format == "i" {
			values = []string{strings.Join(values, " ")}
		}
		for i, value := range values {
			if err == nil && value != "" {
				data = append(data, []string{view.Hex(address + uint64(i)*size), value})
			}
		}
	}
	return data
}

// FindRequest describes a search of memory.
type FindRequest struct {
	Ref
	Start   string `json:"start" jsonschema:"The first address."`
	End     string `json:"end" jsonschema:"The last address, or +LENGTH."`
	Pattern string `json:"pattern" jsonschema:"Values separated by commas, as in gdb's find: 0x1234, or \"text\" with its final NUL, or 't','e','x','t' without."`
	Size    string `json:"size,omitempty" enum:"b,h,w,g" jsonschema:"The size of each value: 1, 2, 4 or 8 bytes."`
}

// Found is where a pattern is.
type Found struct {
	Addresses []string `json:"addresses"`
	Count     int      `json:"count"`
	Note      string   `json:"note,omitempty"`
}

// FindInMemory searches a range of memory.
func (m *Manager) FindInMemory(ctx context.Context, request FindRequest) (Found, error) {
	command := fmt.Sprintf("find /%d%s ", maxMatches, request.Size)
	for i, part := range [][2]string{{"start", request.Start}, {"end", request.End}, {"pattern", request.Pattern}} {
		text, err := Line(part[0], part[1])
		if err != nil {
			return Found{}, err
		}
		command += strings.Repeat(", ", min(i, 1)) + text
	}
	return with(ctx, m, request.Ref, func(ctx context.Context, l *live) (Found, error) {
		output, err := l.r.Console(ctx, command)
		found := Found{Addresses: []string{}}
		for line := range strings.Lines(output) {
			if strings.HasPrefix(line, "0x") {
				found.Addresses = append(found.Addresses, strings.Fields(line)[0])
			}
		}
		if found.Count = len(found.Addresses); found.Count == maxMatches {
			found.Note = "There may be more. Search again from after the last address."
		}
		if found.Count == 0 && strings.HasSuffix(command, `"`) {
			found.Note = "A string matches only with its final NUL. For part of one, list its characters: 'a','b'."
		}
		return found, err
	})
}
