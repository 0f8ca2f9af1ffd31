package gdb

import "context"

// ListedFile returns the source file that gdb last printed lines of, or "".
func (s Scripts) ListedFile(ctx context.Context) (string, error) {
	return Run[string](ctx, s, "sources.listed", none{})
}
