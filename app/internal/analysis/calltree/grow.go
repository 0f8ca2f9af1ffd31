package calltree

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/analysis/routine"
	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/app/x86"
)

const (
	// maxCalls is how many calls a tree has before its deeper ones are left out.
	maxCalls        = 150
	maxValue        = 160
	maxLibraryValue = 60
)

var templateOperator = regexp.MustCompile(`^(operator(<<|<=?|[^\w\s<]+)) ?<.*`)

// grower grows a tree a level at a time. The calls of a level do not overlap, so the replay only runs forwards through it.
type grower struct {
	*routine.Loader
	depth  int
	queue  []*call
	calls  int
	full   bool
	owners map[uint64]routine.Owner
}

func (g *grower) grow(root *call) error {
	for g.queue = []*call{root}; len(g.queue) > 0; {
		level := g.queue
		g.queue = nil
		for _, c := range level {
			if err := g.visit(c); err != nil {
				return err
			}
		}
	}
	return nil
}

func (g *grower) visit(c *call) (err error) {
	switch {
	case c.Inlined:
		return g.visitInlined(c)
	case len(c.exits) > 0:
		if err := g.findCallbacks(c); err != nil {
			return err
		}
		return g.enlist(c, c)
	case c.Library:
		return g.visitLibrary(c)
	}
	return g.visitOwn(c)
}

// last returns the latest moment that is known to be of a call.
func (c *call) last() moment.Moment { return cmp.Or(c.end, c.at) }

func (g *grower) visitInlined(c *call) error {
	if c.at.IsZero() {
		return nil
	}
	if err := g.Seek(c.at); err != nil {
		return err
	}
	return g.readArguments(c, c.owner.Scopes[c.scope].Function)
}

func (g *grower) readArguments(c *call, function string) error {
	args, at, err := g.ArgumentsHere(function)
	c.Args, c.Moment = args, at.String()
	return err
}

func (g *grower) visitOwn(c *call) (err error) {
	if c.frame.Function == nil {
		if err := g.Seek(c.at); err != nil {
			return err
		}
		if c.frame.Function, err = g.Function(c.entry); err != nil {
			return err
		} else if c.frame.Function == nil {
			return g.visitLibrary(c)
		}
	}
	span := routine.Span{From: c.at, Until: c.end}
	if span.From, err = g.goToBody(c, span); err != nil {
		return err
	}
	depth := g.depth
	if g.calls >= maxCalls {
		depth = c.Depth
	}
	s := newSurvey(c, depth)
	if len(s.sites) > 0 || c.Depth == 0 {
		end, err := g.Walk(c.frame, span, s.sites, s)
		if err == nil && end != nil {
			err = g.noteEnd(c, *end)
		}
		if err != nil {
			return err
		}
		s.finish(routine.End{At: c.end, How: c.how})
	}
	g.full = g.full || (c.Deeper && depth < g.depth)
	if err := g.readResult(c); err != nil {
		return err
	}
	return g.enlist(c, c)
}

// goToBody goes to where a call's arguments can be read, and reads them.
func (g *grower) goToBody(c *call, span routine.Span) (moment.Moment, error) {
	at := span.From
	if at.PC != c.frame.Ready || c.from != 0 {
		q := span.Query([]timeline.Site{{Address: c.frame.Ready, Program: c.frame.Only(c.frame.Ready)}})
		q.Eager = true
		hit, err := timeline.First(g, q, func(r *timeline.Record) bool { return !r.Unreadable })
		if err != nil || hit == nil {
			return at, cmp.Or(err, g.noteMoment(c))
		}
		at = hit.At
	}
	if err := g.Seek(at); err != nil {
		return at, err
	}
	return at, g.readArguments(c, c.frame.Name())
}

// noteEnd learns how the first call ended. Of the others, their callers knew.
func (g *grower) noteEnd(c *call, end routine.End) (err error) {
	if c.Depth == 0 || (end.How == routine.Left && c.end.IsZero()) {
		end, err = g.Settle(end)
		c.end, c.how = end.At, end.How
	}
	return err
}

func (g *grower) noteMoment(c *call) (err error) {
	if err := g.Seek(c.at); err != nil {
		return err
	}
	now, err := g.Now()
	c.Moment = now.String()
	return err
}

func (g *grower) visitLibrary(c *call) error {
	if err := g.noteMoment(c); err != nil {
		return err
	}
	if err := g.findExits(c); err != nil {
		return err
	}
	if len(c.exits) > 0 {
		g.queue = append(g.queue, c)
	}
	return g.readResult(c)
}

func (g *grower) readResult(c *call) (err error) {
	if c.how == routine.Unfinished {
		c.Ending = "never returned"
		return nil
	} else if c.how != routine.Returned {
		c.Ending = "left by an exception, a panic or a longjmp"
		return nil
	}
	if err := g.Seek(c.end); err != nil {
		return err
	}
	if !c.described {
		c.ReturnValue, err = g.resultUsed(c)
		return err
	}
	// A library's long results are its iterators and the like, and gdb's remarks would be said of every call.
	value, err := g.Result(c.entry, c.firstArgument)
	if value != "void" && !strings.HasPrefix(value, "<") && (!c.Library || len(value) <= maxLibraryValue) {
		c.ReturnValue = view.Shorten(value, maxValue)
	}
	return err
}

// resultUsed returns the result of a function with no debug info, if the caller goes straight on to use it, at the size that it uses.
func (g *grower) resultUsed(c *call) (string, error) {
	if c.tail || c.owner.Function == nil {
		return "", nil
	}
	isResult := func(o x86.Operand) bool { return o.Kind == x86.General && o.Register == int(rsp.RAX) }
	for _, in := range c.owner.BlockAt(c.end.PC).Code {
		if in.Address < c.end.PC {
			continue
		}
		at := slices.IndexFunc(in.Inputs(), isResult)
		if at >= 0 && (in.Mnemonic != "xor" || in.Operands[0] != in.Operands[1]) {
			regs, err := g.Registers()
			number := analysis.SignExtend(regs[rsp.RAX], 8*uint64(in.Inputs()[at].Size))
			if number>>32 > 0 {
				return view.Hex(regs[rsp.RAX]), err
			}
			return strconv.FormatInt(number, 10), err
		} else if in.Flow != x86.Onward || slices.ContainsFunc(in.Outputs(), isResult) {
			break
		}
	}
	return "", nil
}

// enlist names the children of a call, or of one inlined into it, and queues them. The replay stands where the loader has bound their functions.
func (g *grower) enlist(c, real *call) error {
	if c.Depth == g.depth && len(c.children) > 0 {
		c.Deeper, c.children = true, nil
	}
	if c == real && len(c.children) > 0 && c.how != routine.Returned {
		if err := g.Seek(c.latest()); err != nil {
			return err
		}
	}
	found := c.children
	c.children = nil
	for _, child := range found {
		if err := g.place(child, c, real, found); err != nil {
			return err
		}
	}
	return nil
}

// latest returns the last moment that is known of a call or of those under it.
func (c *call) latest() moment.Moment {
	for _, child := range slices.Backward(c.children) {
		if c.end.IsZero() && !child.at.IsZero() {
			return child.latest()
		}
	}
	return c.last()
}

// place gives a parent its child again. A call of a library's templates and helpers is shown once, because a loop has many.
func (g *grower) place(child, parent, real *call, siblings []*call) error {
	for _, r := range child.repeats {
		parent.fold(r.callee, r.times)
	}
	if child.repeats == nil {
		if err := g.name(child, real); err != nil {
			return err
		}
		first := siblings[slices.IndexFunc(siblings, func(other *call) bool { return other.callee == child.callee })]
		if !child.Library || !child.described || child == first || child.how != routine.Returned {
			parent.children, g.queue = append(parent.children, child), append(g.queue, child)
			g.calls++
			return g.enlist(child, real)
		}
		parent.fold(child.callee, 1)
	}
	fold := parent.children[len(parent.children)-1]
	fold.skipped = fold.skipped || child.skipped
	return g.word(fold, real)
}

func (g *grower) name(c, real *call) (err error) {
	if c.scope != 0 {
		scope := real.frame.Scopes[c.scope]
		c.Function, c.File, c.Line, c.Inlined = analysis.ShortName(scope.Function), scope.File, scope.Line, true
		return nil
	}
	owner, known := g.owners[c.target]
	if c.from != 0 {
		row := real.frame.RowAt(c.from)
		c.File, c.Line = row.File, row.Line
	}
	if !known {
		if owner, err = g.Callee(c.target, real.frame.Function, c.from); err != nil {
			return err
		}
		g.owners[c.target] = owner
	}
	c.Function = templateOperator.ReplaceAllString(analysis.ShortName(owner.Function), "$1")
	c.Library, c.described, c.entry = !owner.User, owner.Described, owner.Entry
	return nil
}

func (g *grower) word(fold, real *call) error {
	const named = 6
	var names []string
	times, total := map[string]int{}, 0
	for _, r := range fold.repeats {
		c := call{callee: r.callee}
		if err := g.name(&c, real); err != nil {
			return err
		}
		if times[c.Function] == 0 {
			names = append(names, c.Function)
		}
		times[c.Function], total = times[c.Function]+r.times, total+r.times
	}
	count := fmt.Sprintf("%d more call%s", total, map[bool]string{true: "s"}[total > 1])
	if fold.skipped {
		count = "at least " + count
	}
	if fold.Folded = count + " of " + names[0]; len(names) > 1 {
		for i, name := range names {
			names[i] = fmt.Sprintf("%s (%d)", name, times[name])
		}
		if len(names) > named {
			names = append(names[:named], "others")
		}
		fold.Folded = count + " of " + strings.Join(names, ", ")
	}
	return nil
}
