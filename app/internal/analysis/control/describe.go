package control

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/app/x86"
)

const (
	maxValues    = 8
	maxValueText = 120
)

// DescribeAll is Describe for branches that are given newest first. It visits them in the order that costs least.
func (c Finder) DescribeAll(branches []Branch) (decisions []Decision, err error) {
	decisions = make([]Decision, len(branches))
	for i, branch := range slices.Backward(branches) {
		if decisions[i], err = c.Describe(branch); err != nil {
			return nil, err
		}
	}
	return decisions, nil
}

// Describe goes to a branch, and reads its operands.
func (c Finder) Describe(b Branch) (d Decision, err error) {
	if err := c.Seek(b.At); err != nil {
		return d, err
	}
	now, err := c.Now()
	if err != nil {
		return d, err
	}
	d = Decision{Site: c.Sources.Site(b.Place()), Turn: b.Turn(), Moment: now.String(), ThreadID: c.Target.ThreadNumber(now.Tid)}
	if d.FrameNum, err = LevelOf(c.Probe, d.Place); err != nil {
		return d, err
	}
	mentions, err := c.MentionsIn(d.Source, d.FrameNum)
	if err != nil {
		return d, err
	}
	mentions = slices.DeleteFunc(mentions, func(m analysis.Mention) bool { return m.OptimizedOut || m.Assigned() || m.HasMember() })
	for _, m := range mentions[:min(len(mentions), maxValues)] {
		if d.Values == nil {
			d.Values = map[string]string{}
		}
		d.Values[m.Expression] = view.Shorten(m.Value.Value, maxValueText)
	}
	if comparison, found := b.From.Comparison(); found {
		err = c.readComparison(&d, b, comparison, mentions)
	}
	for _, m := range mentions {
		if len(d.Operands) == 0 && m.Scalar && !m.Dereferenced() {
			d.Operands = []Operand{{Expression: m.Expression, Value: d.Values[m.Expression]}}
		}
	}
	return d, err
}

// LevelOf returns the frame of a place that is running, which is not the newest inside inlined library code.
func LevelOf(r *analysis.Probe, place view.Place) (int, error) {
	if _, err := r.Select(r.Ctx, replay.Selection{Tid: r.Stop().Tid}); err != nil {
		return 0, err
	}
	frames, err := r.ToUser(r.Ctx)
	if err != nil || frames.User().Address != frames[0].Address || frames.User().File != string(place.File) {
		return 0, err
	}
	return frames.User().Level, nil
}

// side is one operand of a comparison.
type side struct {
	Operand
	x86.Location
	number uint64
}

func (c Finder) readComparison(d *Decision, b Branch, in x86.Instruction, mentions []analysis.Mention) error {
	_, m, err := c.Current()
	if err != nil {
		return err
	}
	floating := strings.Contains(in.Mnemonic, "comis")
	var sides []side
	for i, o := range in.Operands {
		s := side{Location: o.Resolve(m), number: o.Displacement}
		if floating {
			s.Size = map[bool]int{true: 4, false: 8}[strings.HasSuffix(in.Mnemonic, "ss")]
		}
		if s.Size = cmp.Or(s.Size, in.Operands[0].Size); s.Kind == x86.Other || s.Size > 8 || (i > 0 && o == in.Operands[0]) {
			continue
		}
		if s.Kind != x86.Immediate {
			raw, err := c.Contents(s.Location, m)
			if err != nil {
				return err
			}
			s.number = analysis.LittleEndian(raw)
		}
		s.Value = format(s.number, s.Size, floating, b.From.Last().Tests&carry != 0)
		if s.Kind != x86.Immediate {
			if err := c.name(&s, b, in, mentions, sides); err != nil {
				return err
			}
			d.Operands = append(d.Operands, s.Operand)
		}
		sides = append(sides, s)
	}
	d.Compared = relation(in, sides, b.From.Last(), b.Flags)
	return nil
}

// name finds an expression for an operand: what the line calls it, or else its register.
func (c Finder) name(s *side, b Branch, comparison x86.Instruction, mentions []analysis.Mention, others []side) (err error) {
	source, call := sourceOf(b, comparison, s.Location)
	if call != nil {
		callee, err := c.CalledBy(*call)
		if s.ResultOf, s.Library = analysis.ShortName(callee.Function), callee.Function != "" && !callee.User; err != nil {
			return err
		}
	}
	_, m, err := c.Current()
	if err != nil {
		return err
	}
	var equal []analysis.Mention
	for _, mention := range mentions {
		bits := 8 * uint64(min(s.Size, mention.Size))
		register, _ := x86.Register(mention.Register)
		switch {
		case call != nil || !mention.Scalar || analysis.SignExtend(mention.Number, bits) != analysis.SignExtend(s.number, bits):
		case (s.Kind == x86.Memory && mention.Address == s.Start) || (source != nil && source.Resolve(m).Start == mention.Address),
			s.Kind != x86.Memory && register.Kind == s.Kind && register.Register == s.Register:
			s.Expression, s.Value = mention.Expression, view.Shorten(mention.Value.Value, maxValueText)
			return nil
		case source != nil && mention.Address != 0 && !slices.ContainsFunc(others, func(o side) bool { return o.Expression == mention.Expression }):
			equal = append(equal, mention)
		}
	}
	// The register that the address of a load was in may have been loaded over.
	if len(equal) == 1 && source.Base == s.Register && equal[0].Size == source.Size {
		s.Expression, s.Value = equal[0].Expression, view.Shorten(equal[0].Value.Value, maxValueText)
	} else if s.Kind == x86.Memory {
		s.Expression, err = c.NameOf(c.Ctx, s.Start, s.Size)
	} else {
		s.Expression = s.GDBName()
	}
	return err
}

// sourceOf returns the memory that a register was loaded from just before a comparison, or else the call that left it.
func sourceOf(b Branch, comparison x86.Instruction, register x86.Location) (load *x86.Operand, call *x86.Instruction) {
	for _, in := range slices.Backward(b.BlockAt(comparison.Address).Code) {
		writes := slices.ContainsFunc(in.Outputs(), func(o x86.Operand) bool { return o.Kind == register.Kind && o.Register == register.Register })
		switch {
		case in.Address >= comparison.Address || register.Kind == x86.Memory:
		case in.Flow == x86.Call && register.Register == 0:
			return nil, &in
		case writes && strings.Contains(in.Mnemonic, "mov") && len(in.Operands) == 2 && in.Operands[1].Kind == x86.Memory:
			return &in.Operands[1], nil
		case writes || in.Flow == x86.Call:
			return nil, nil
		}
	}
	return nil, nil
}

func format(number uint64, size int, floating, unsigned bool) string {
	bits := uint64(8 * size)
	switch {
	case floating && size == 4:
		return strconv.FormatFloat(float64(math.Float32frombits(uint32(number))), 'g', -1, 32)
	case floating:
		return strconv.FormatFloat(math.Float64frombits(number), 'g', -1, 64)
	case size == 8 && number>>40 != 0 && analysis.IsPlausible(number):
		return view.Hex(number)
	case unsigned:
		return strconv.FormatUint(number&(1<<bits-1), 10)
	}
	return strconv.FormatInt(analysis.SignExtend(number, bits), 10)
}

// The status flags.
const (
	carry    = 1 << 0
	parity   = 1 << 2
	zero     = 1 << 6
	sign     = 1 << 7
	overflow = 1 << 11
)

// relation says what a comparison found, or "" if the flags came from arithmetic.
func relation(in x86.Instruction, sides []side, branch x86.Instruction, flags uint64) string {
	floating := strings.Contains(in.Mnemonic, "comis")
	if in.Mnemonic == "test" && len(sides) == 1 {
		sides = append(sides, side{Operand: Operand{Value: "0"}})
	} else if len(sides) != 2 || (in.Mnemonic != "cmp" && in.Mnemonic != "test" && !floating) {
		return ""
	} else if in.Mnemonic == "test" {
		return fmt.Sprintf("%s & %s %s 0", sides[0].Value, sides[1].Value, map[bool]string{true: "==", false: "!="}[flags&zero != 0])
	}
	less := (flags&sign != 0) != (flags&overflow != 0)
	if floating || branch.Tests&carry != 0 {
		less = flags&carry != 0
	}
	holds := ">"
	switch {
	case flags&zero != 0 && (!floating || flags&parity == 0):
		holds = "=="
	case branch.Tests == zero || flags&zero != 0:
		holds = "!="
	case less:
		holds = "<"
	}
	return sides[0].Value + " " + holds + " " + sides[1].Value
}
