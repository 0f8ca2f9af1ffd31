package gdb

import "context"

// Spot is one address of a location.
type Spot struct {
	Address        uint64
	Function, File string
	Line           int
	// Depth counts the inlined functions around the address down to the one that was asked about.
	// It is -1 if the debug info puts the address outside that function.
	Depth     int
	Covered   bool // the instruction is of some other, inlined, function
	IsEntry   bool `json:"is_entry"` // the location names the function, and no line of it
	Inlined   bool
	Optimised bool
	Moved     bool // from where gdb puts a breakpoint
	// Unplaced marks an inlined copy whose address is merely its lowest. Only gcc says where one begins.
	Unplaced bool
}

type copyArgs struct {
	Address uint64 `json:"address"`
	Depth   int    `json:"depth"`
}

// LinesOfCopy returns the addresses at which the lines of a spot's inlined copy begin.
func (s Scripts) LinesOfCopy(ctx context.Context, spot Spot) ([]uint64, error) {
	return Run[[]uint64](ctx, s, "hits.lines_of_copy", copyArgs{spot.Address, spot.Depth})
}

// CopyAt describes a spot's inlined copy as beginning at another of its addresses.
func (s Scripts) CopyAt(ctx context.Context, spot Spot, address uint64) (Spot, error) {
	return Run[Spot](ctx, s, "hits.copy_at", copyArgs{address, spot.Depth})
}

// Spots describes the breakpoint with a number, which was set on a location.
func (s Scripts) Spots(ctx context.Context, number int, location string) ([]Spot, error) {
	return Run[[]Spot](ctx, s, "hits.spots", struct {
		Number   int    `json:"number"`
		Location string `json:"location"`
	}{number, location})
}

// UnknownCode returns those of the starts of some mappings that are in no library that gdb has loaded.
func (s Scripts) UnknownCode(ctx context.Context, starts []uint64) ([]uint64, error) {
	return Run[[]uint64](ctx, s, "hits.unknown_code", map[string][]uint64{"starts": append([]uint64{}, starts...)})
}

// CompileCondition is SetCondition for a breakpoint that is never run to. gdb compiles the condition wherever it can.
func (s Scripts) CompileCondition(ctx context.Context, number int, condition string) error {
	_, err := Run[none](ctx, s, "hits.attach", struct {
		Number    int    `json:"number"`
		Condition string `json:"condition"`
	}{number, condition})
	return err
}

// Qualified rewrites a condition so that, at an address in inlined code, its names are the real function's. It is empty if that cannot be done.
func (s Scripts) Qualified(ctx context.Context, address uint64, condition string) (string, error) {
	return Run[string](ctx, s, "hits.qualified", struct {
		Address   uint64 `json:"address"`
		Condition string `json:"condition"`
	}{address, condition})
}

// Verdict is the result of a condition.
type Verdict struct {
	Holds bool
	Error string // why it could not be evaluated
}

// Holds tests a condition in the selected frame.
func (s Scripts) Holds(ctx context.Context, condition string) (Verdict, error) {
	return Run[Verdict](ctx, s, "hits.holds", map[string]string{"condition": condition})
}

// Caller returns the frame that called the selected one, or nil.
func (s Scripts) Caller(ctx context.Context) (*Frame, error) {
	return Run[*Frame](ctx, s, "hits.caller", none{})
}

// Namesakes returns the full names of the user's functions whose names end in a name.
func (s Scripts) Namesakes(ctx context.Context, name string) ([]string, error) {
	return Run[[]string](ctx, s, "hits.namesakes", map[string]string{"name": name})
}
