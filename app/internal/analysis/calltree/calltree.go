// Package calltree shows the calls under a call.
package calltree

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/analysis/routine"
	"github.com/rrscope/rrscope/app/internal/answers"
	"github.com/rrscope/rrscope/app/internal/rr"
	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/view"
)

const (
	defaultDepth = 3
	// stackSearch is how many running calls are searched for one of the location's function.
	stackSearch = 200
)

// Request asks for the calls under a call.
type Request struct {
	session.Ref
	analysis.When
	Location string `json:"location,omitempty" jsonschema:"A function or file:line. The tree is of its running call, or else of the last call that reached it, or else of the next. Default: the frame's call."`
	Depth    int    `json:"depth,omitempty" default:"3" min:"1" max:"20" jsonschema:"How many levels of calls to show."`
	FrameNum *int   `json:"frame_num,omitempty" min:"0" jsonschema:"Default: the selected frame."`
	view.Page
}

// Ask returns the calls under a call.
func Ask(ctx context.Context, s *analysis.Desk, request Request) (Tree, error) {
	location, err := routine.Location(s, request.Location)
	if err != nil {
		return Tree{}, err
	}
	depth := cmp.Or(request.Depth, defaultDepth)
	return analysis.FromSession(ctx, s, request.Ref, request.When, request.FrameNum, func(ctx context.Context, p analysis.Standpoint) (Tree, error) {
		tree, err := answers.Recall(ctx, s.Answers, answers.Ask(p.Trace.ID, "call_tree", p.Terms(location, depth)), func() (tree Tree, err error) {
			err = s.DriveFrom(ctx, p, func(r *analysis.Probe) error {
				g := &grower{Loader: routine.NewLoader(r), depth: depth, owners: map[uint64]routine.Owner{}}
				tree, err = g.tree(location, p.Selection.Level)
				return err
			})
			if err != nil && ctx.Err() != nil && len(tree.Calls) > 1 {
				tree.Caveat, err = "The query was interrupted, so calls and values are missing.", nil
			}
			return tree, err
		})
		if err != nil {
			return tree, err
		}
		if tree.Next != nil {
			tree.Next.Arguments.SessionID = p.SessionID
		}
		if tree.Calls, tree.More, err = view.PageOf(tree.Calls, request.Page); err != nil {
			return tree, err
		}
		return tree, answers.Keep(ctx, s.Answers, p.SessionID, "call_tree", tree.Place.String(), request.Page, tree)
	})
}

func (g *grower) tree(location string, level int) (tree Tree, err error) {
	frame, which, err := g.find(location, level)
	if err != nil {
		return tree, err
	}
	root := &call{Node: Node{Function: analysis.ShortName(frame.Name())}, frame: frame.Call, entry: frame.Entry.Start(), described: true}
	var whole bool
	if root.at, whole, err = g.GoToStart(frame); err != nil {
		return tree, err
	} else if !whole {
		return tree, fault.New(fault.Invalid, "This call of %s began before the process was forked.", root.Function).
			Then("Ask about a call that it made, or use call_trace, which starts at the fork.")
	}
	regs, err := g.Registers()
	if err != nil {
		return tree, err
	}
	root.firstArgument, tree.Place = regs[rsp.RDI], frame.Heading()
	err = g.grow(root)
	root.list(&tree)
	g.summarise(&tree, root, which)
	return tree, err
}

// find returns the call that a location stands for, with the replay inside it, and says which call that is.
func (g *grower) find(location string, level int) (frame routine.Frame, which string, err error) {
	if location == "" {
		frame, err = g.OwnCallAt(level)
		return frame, "This call", err
	}
	line, err := g.LineOf(location)
	if err != nil {
		return frame, "", err
	}
	if frame, found, err := g.findRunning(line, level); err != nil || found {
		return frame, "The running call", err
	}
	here, err := g.Now()
	if err != nil {
		return frame, "", err
	}
	var sites []timeline.Site
	for _, address := range line.Addresses {
		sites = append(sites, timeline.Site{Address: address})
	}
	hit, later, err := routine.Span{}.Nearest(g, sites, here, nil)
	if err != nil {
		return frame, "", err
	} else if hit == nil {
		return frame, "", fault.New(fault.NotFound, "%.200s never ran in this process.", location).Then("Call why with that location to learn what kept it from running.")
	}
	if err := g.Seek(hit.At); err != nil {
		return frame, "", err
	}
	frame, err = g.CallAt(0)
	return frame, map[bool]string{false: "The last call", true: "The next call"}[later], err
}

func (g *grower) findRunning(line routine.Line, level int) (frame routine.Frame, found bool, err error) {
	if line.Line != 0 {
		return frame, false, nil
	}
	stack, err := g.Running(level, stackSearch)
	if err != nil {
		return frame, false, err
	}
	for i := range stack.Len() {
		if slices.Contains(line.Addresses, stack.Entry(i)) {
			frame, err = stack.Frame(i)
			return frame, frame.Function != nil && frame.Name() != "", err
		}
	}
	return frame, false, nil
}

func (c *call) list(tree *Tree) {
	node := c.Node
	if node.File == string(tree.File) {
		node.File = ""
	}
	if node.Function != "" || node.Folded != "" { // after an interrupt some have no name yet
		tree.Calls = append(tree.Calls, node)
	}
	for _, child := range c.children {
		child.list(tree)
	}
}

func (g *grower) summarise(tree *Tree, root *call, which string) {
	tree.Summary = fmt.Sprintf("%s of %s ", which, root.Function)
	switch {
	case root.how == routine.Unfinished:
		tree.Summary += "never returned: in the end, " + g.Fate() + "."
	case root.how != routine.Returned:
		tree.Summary += "was " + root.Ending + "."
	case root.ReturnValue != "":
		tree.Summary += "returned " + root.ReturnValue + "."
	default:
		tree.Summary += "returned."
	}
	if last := root.innermostUnreturned(); last != nil && last.Moment != "" {
		tree.Next = &view.Call{Tool: "call_trace", Arguments: view.Arguments{Moment: last.Moment}, Why: fmt.Sprintf("To see why %s did not return.", last.Function)}
	}
	if g.full {
		tree.Summary += fmt.Sprintf(" The tree is cut at about %d calls.", maxCalls)
	}
	if slices.ContainsFunc(tree.Calls, func(n Node) bool { return n.Deeper }) {
		tree.Summary += " For the calls under one that is marked deeper, ask again with its moment."
	}
	if root.frame.Optimised {
		tree.Caveat = "This code is optimised. An inlined call has no result, and the compiler may have merged, moved or removed calls."
	}
	if !g.HasLog() {
		tree.Caveat = strings.TrimSpace(tree.Caveat + " " + rr.NeedsLog("Finding the calls back from libraries").Error())
	}
}

// innermostUnreturned returns the deepest of the user's calls in which a call that did not return was left, or nil.
func (c *call) innermostUnreturned() *call {
	if c.Ending == "" && !c.Inlined {
		return nil
	}
	for _, child := range slices.Backward(c.children) {
		if child.repeats == nil {
			if inner := child.innermostUnreturned(); inner != nil {
				return inner
			}
			break
		}
	}
	if c.Library || c.Inlined {
		return nil
	}
	return c
}
