package dashboard

import (
	"cmp"
	"slices"

	"github.com/rrscope/rrscope/app/query"
	"github.com/rrscope/rrscope/app/view"
)

// branch is a call and the calls under it.
type branch struct {
	*link
	Kind, From string // such as inlined; and the line that called it
	Children   []*branch
	depth      int
}

// callTree nests a list of calls by their depths. A later page begins in the middle, with no callers above it.
func callTree(tree query.CallTree) exhibit {
	e := exhibit{About: "A call under `" + string(tree.Function) + "`", Ending: tree.Caveat}
	var open []*branch
	for _, call := range tree.Calls {
		b := branchOf(&e, tree.Place, call)
		open = slices.DeleteFunc(open, func(above *branch) bool { return above.depth >= b.depth })
		if len(open) == 0 {
			e.Tree = append(e.Tree, b)
		} else {
			open[len(open)-1].Children = append(open[len(open)-1].Children, b)
		}
		open = append(open, b)
	}
	return e
}

func branchOf(e *exhibit, root view.Place, call query.TreeNode) *branch {
	l := e.add(link{spot: spot{Moment: call.Moment}, Detail: cmp.Or(call.Folded, call.Ending), Value: when(call.ReturnValue != "", "→ "+call.ReturnValue)})
	b := &branch{link: l, depth: call.Depth}
	if call.Function != "" {
		l.Label = call.Function + when(len(call.Args) > 0 || (call.Folded == "" && !call.Library), "("+assignments(call.Args)+")")
	}
	if call.Line != 0 {
		b.From = fileLine(view.Place{File: cmp.Or(view.Text(call.File), root.File), Line: view.Number(call.Line)})
	}
	if call.Deeper {
		l.proposals = []proposal{{Tool: "call_tree"}}
	}
	b.Kind = listOf(when(call.Inlined, "inlined"), when(call.Library, "library"))
	return b
}
