package session

import (
	"context"

	"github.com/rrscope/rrscope/app/view"
)

// OpenRequest asks for one level of a value.
type OpenRequest struct {
	Ref
	Expression string `json:"expression" jsonschema:"As print takes it, or a child's expression from an earlier reply."`
	Count      int    `json:"count,omitempty" default:"50" min:"1" max:"200" jsonschema:"The most children in one reply."`
	view.Page
}

// OpenedValue is a value and a page of its members or elements.
type OpenedValue struct {
	Expression string       `json:"expression"`
	Value      view.Text    `json:"value" jsonschema:"briefly"`
	Type       view.Text    `json:"type"`
	Total      *int         `json:"total,omitempty" jsonschema:"how many children it has, if that is known"`
	Children   []view.Child `json:"children"`
	view.More
}

// OpenValue lists the parts of a value in the selected frame. The cursor is the position of the first.
func (m *Manager) OpenValue(ctx context.Context, request OpenRequest) (OpenedValue, error) {
	expression, err := Line("expression", request.Expression)
	if err != nil {
		return OpenedValue{}, err
	}
	first, err := request.Offset()
	if err != nil {
		return OpenedValue{}, err
	}
	return with(ctx, m, request.Ref, func(ctx context.Context, l *live) (OpenedValue, error) {
		found, err := l.r.Open(ctx, expression, first, request.Count)
		if err != nil {
			return OpenedValue{}, l.adviseScope(err)
		}
		const longest = 300
		for i, child := range found.Children {
			child.Name, child.Error = view.Shorten(child.Name, longest), view.Shorten(child.Error, longest)
			child.Value, child.Type = view.Text(view.Shorten(string(child.Value), longest)), view.Text(view.Shorten(string(child.Type), longest))
			found.Children[i] = child
		}
		opened := OpenedValue{
			Expression: expression, Value: view.Text(view.Shorten(found.Value, longest)), Type: view.Text(view.Shorten(found.Type, longest)),
			Total: found.Total, Children: view.Fit(found.Children, view.Budget-len(expression)),
		}
		opened.More = view.MoreAfter(first+len(opened.Children), found.More || len(opened.Children) < len(found.Children))
		return opened, nil
	})
}
