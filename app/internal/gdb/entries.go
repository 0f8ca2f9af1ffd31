package gdb

import "context"

// OwnPlace is PlaceOf with the line that an instruction was compiled from. In optimised code that may not be the statement that gdb shows.
func (s Scripts) OwnPlace(ctx context.Context, address uint64) (Frame, error) {
	return Run[Frame](ctx, s, "entries.own_place", map[string]uint64{"address": address})
}

// Implementations is Functions that sees through the functions which the loader chooses for the processor, such as memcpy.
// The loader must have finished with their libraries.
func (s Scripts) Implementations(ctx context.Context, names ...string) (map[string]uint64, error) {
	return Run[map[string]uint64](ctx, s, "entries.implementations", map[string][]string{"names": names})
}
