package rr

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/rrscope/rrscope/app/rrtrace"
)

type span struct {
	start, end uint64
	event      int64
}

func (s span) holds(address uint64) bool { return s.start <= address && address < s.end }

// unloadedCode returns a test for addresses in code that the process unmaps, as
// dlclose does. rr aborts if an ordinary breakpoint is there at the time.
// A trace that cannot be read fails the replay anyway, so errors only end the lists.
func unloadedCode(target Target) func(address uint64) bool {
	loaded := sync.OnceValue(func() (code []span) {
		for mapping, err := range rrtrace.Mappings(target.Trace.Path) {
			if err == nil && mapping.Executable && mapping.Event > target.Program().Event {
				code = append(code, span{mapping.Start, mapping.End, mapping.Event})
			}
		}
		return code
	})
	unloaded := sync.OnceValue(func() (code []span) {
		for frame, err := range target.Trace.Frames(context.Background(), target.Program().Event) {
			if err != nil || frame.Event > target.LastEvent() {
				break
			}
			if frame.Kind != rrtrace.Syscall || frame.Syscall != unix.SYS_MUNMAP || frame.State != rrtrace.Exiting {
				continue
			}
			gone := span{start: frame.Regs.Args[0], end: frame.Regs.Args[0] + frame.Regs.Args[1]}
			for _, mapped := range loaded() {
				if mapped.event < frame.Event && gone.holds(mapped.start) && !slices.Contains(code, mapped) {
					code = append(code, mapped)
				}
			}
		}
		return code
	})
	return func(address uint64) bool {
		holds := func(s span) bool { return s.holds(address) }
		return slices.ContainsFunc(loaded(), holds) && slices.ContainsFunc(unloaded(), holds)
	}
}
