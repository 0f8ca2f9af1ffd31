package replay

import "context"

// ListedFile returns the source file that gdb last printed lines of, or "".
func (r *Replay) ListedFile(ctx context.Context) (string, error) {
	return call[string](ctx, r, "sources.listed", none{})
}
