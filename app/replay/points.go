package replay

import (
	"context"
	"fmt"
	"maps"

	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/mi"
)

// InsertBreakpoint sets a breakpoint and returns gdb's record of it. It stays pending if no loaded code matches.
func (r *Replay) InsertBreakpoint(ctx context.Context, location, condition string, temporary bool) (mi.Value, error) {
	location, err := r.Spelled(ctx, location)
	if err != nil {
		return mi.Value{}, err
	}
	operation, args := "-break-insert -f", []string{"--", location}
	if temporary {
		operation += " -t"
	}
	reply, err := r.Do(ctx, operation, args...)
	if err != nil || condition == "" {
		return reply.Get("bkpt"), err
	}
	number := reply.Get("bkpt").Int("number")
	if err = r.SetCondition(ctx, number, condition); err != nil && r.Usable() {
		if _, failed := r.timed(context.WithoutCancel(ctx), fmt.Sprint("-break-delete ", number)); failed != nil {
			r.Discard()
		}
	}
	return reply.Get("bkpt"), err
}

// Sites are the traps that gdb needs for a breakpoint.
type Sites struct {
	Hits      rsp.Traps // with their conditions, where gdb could compile them
	Libraries rsp.Traps // reached when libraries come and go: then call Adopt and Sites again
}

// Sites returns the traps for the breakpoint with a number, which must be gdb's only one.
func (r *Replay) Sites(ctx context.Context, number int) (Sites, error) {
	if err := r.Adopt(ctx); err != nil {
		return Sites{}, err
	}
	if err := r.resumeInPlace(ctx); err != nil {
		return Sites{}, err
	}
	addresses, err := r.Addresses(ctx, number)
	sites := Sites{Hits: rsp.Traps{}, Libraries: maps.Clone(r.loaderTraps)}
	for _, address := range addresses {
		trap := rsp.At(address)
		sites.Hits[trap] = r.proxy.Inserted()[trap]
		delete(sites.Libraries, trap)
	}
	return sites, err
}

// WithBreakpoint runs work with a breakpoint set in gdb. The location may be in a library that is not loaded yet.
func (r *Replay) WithBreakpoint(ctx context.Context, location, condition string, work func(number int) error) error {
	entry, err := r.InsertBreakpoint(ctx, location, condition, false)
	if err != nil {
		return err
	}
	number := entry.Int("number")
	defer func() {
		if _, err := r.timed(context.WithoutCancel(ctx), fmt.Sprint("-break-delete ", number)); err != nil {
			r.Discard()
		}
	}()
	return work(number)
}

// SameLibraries tells the replay that no library has come or gone since gdb last
// looked, which spares gdb a check.
func (r *Replay) SameLibraries(here Position) { r.seen.event = here.Event }
