package replay

import (
	"context"
	"errors"
	"regexp"

	"github.com/rrscope/rrscope/app/internal/gdb"
	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/rrtrace"
	"github.com/rrscope/rrscope/app/rsp"
)

// LoaderSites returns the instructions that run when libraries come and go.
func (r *Replay) LoaderSites() []timeline.Site { return timeline.SitesOf(r.loaderTraps) }

// CodeLoaded returns the files that the target maps as code after its start.
func (r *Replay) CodeLoaded(ctx context.Context) (loads []rrtrace.Mapping, _ error) {
	target := r.Target
	for m, err := range rrtrace.Mappings(target.Trace.Path) {
		if err != nil || m.Event > target.LastEvent() {
			return loads, err
		} else if !m.Executable || m.File == "" || m.Event <= target.Program().Event {
			continue
		}
		for frame, err := range target.Trace.Frames(ctx, m.Event) {
			if err != nil {
				return nil, err
			} else if target.ThreadNumber(frame.Tid) != 0 {
				loads = append(loads, m)
			}
			break
		}
	}
	return loads, nil
}

// SelectDepth selects the function that is inlined so deep in the newest call, even where it only begins. 0 is the call itself.
func (r *Replay) SelectDepth(ctx context.Context, depth int) error {
	args := map[string]int{"depth": depth}
	hidden, err := gdb.Run[int](ctx, r.Scripts, "hits.select", args)
	if err != nil || hidden == 0 {
		return err
	}
	if err := r.ShowInlined(ctx, 0); err != nil {
		return err
	}
	_, err = gdb.Run[int](ctx, r.Scripts, "hits.select", args)
	return err
}

// ChooserOf returns the code that chooses a function for the processor, as there is for memcpy, or 0. Its library need not be loaded yet.
func (r *Replay) ChooserOf(ctx context.Context, name string) (uint64, error) {
	if !plainName.MatchString(name) {
		return 0, nil
	}
	found, err := gdb.Run[struct {
		Address   uint64
		IsChooser bool `json:"is_chooser"`
		InLibrary bool `json:"in_library"`
	}](ctx, r.Scripts, "entries.definition", map[string]string{"name": name})
	var libraries []rrtrace.Mapping
	switch {
	case err != nil || found.IsChooser:
		return found.Address, err
	case found.Address == 0:
		libraries, err = r.CodeLoaded(ctx)
	case found.InLibrary: // gdb may have found a plain version that is kept for old programs
		libraries, err = r.codeAt(found.Address)
	}
	return r.Target.Trace.ChooserAmong(libraries, name), err
}

var plainName = regexp.MustCompile(`^\w+$`)

// codeAt returns the mappings of code that have held an address, in any process.
func (r *Replay) codeAt(address uint64) (found []rrtrace.Mapping, _ error) {
	for m, err := range rrtrace.Mappings(r.Target.Trace.Path) {
		if err != nil || m.Event > r.Target.LastEvent() {
			return found, err
		} else if m.Executable && m.Start <= address && address < m.End {
			found = append(found, m)
		}
	}
	return found, nil
}

// Chosen returns the version of a function that its chooser gave the loader, or 0 if that never asked. It leaves the replay anywhere.
func (r *Replay) Chosen(ctx context.Context, chooser uint64) (uint64, error) {
	entry := timeline.Site{Address: chooser, Program: timeline.Program{}.Register(rsp.RSP), Values: 1}
	call, err := timeline.First(r, timeline.Query{Sites: []timeline.Site{entry}, Eager: true}, nil)
	if call == nil && err == nil && (r.Target.Program().Forked || !r.HasLog()) {
		return r.askChooser(ctx, chooser)
	} else if call == nil {
		return 0, err
	}
	end, err := timeline.CallEnd(r, call.Values[0], call.At)
	if end == nil {
		return 0, err
	}
	return end.After, err
}

// askChooser calls it in a throwaway copy, as soon as the loader has finished with its library. The loader's own
// call may have been in the parent, or too early for a trap.
func (r *Replay) askChooser(ctx context.Context, chooser uint64) (entry uint64, err error) {
	ask := func() error {
		code, err := r.Read(chooser, 1)
		if len(code) == 0 {
			return err
		}
		if entry, err = gdb.Run[uint64](ctx, r.Scripts, "entries.chosen_by", map[string]uint64{"chooser": chooser}); err != nil {
			return err
		}
		return timeline.Done
	}
	if err = r.Rewind(); err == nil {
		err = ask()
	}
	if err == nil && !r.Target.Program().Forked {
		err = r.Forward(timeline.Query{Sites: r.LoaderSites(), Eager: true}, func(hit *timeline.Record) error {
			if err := r.Seek(hit.At); err != nil {
				return err
			}
			return ask()
		})
	}
	if errors.Is(err, timeline.Done) {
		return entry, nil
	}
	return entry, err
}
