package heap

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/view"
)

// The ends of a sentence that has named the block. Each %s stands for the next event that the fate cites.
var courses = map[course]string{
	stillLive:       " that was allocated by %s and has not been freed since.",
	beingFreed:      " that is being freed now, for the first time, by %s. It was allocated by %s.",
	nowFree:         " that was freed by %s and has not been reused, so the pointer dangles. It was allocated by %s.",
	freeAfterOthers: " that was allocated by %s and freed by %s, so the pointer dangles. Other blocks were there before, and it may be from one of those: see events.",
	freedTwice:      " that was freed twice: first by %s, then again by %s. It was allocated by %s.",
	perhapsOutlived: ". That memory was freed by %s, then reused by %s. If the pointer is from the earlier allocation, by %s, it dangles.",
	outlived:        ", but the pointer dangles: it is from before that memory was freed by %s, and then reused by %s. The freed block was allocated by %s.",
}

func (b *biography) summary(f fate, described map[event]HeapEvent) string {
	stray := "is in no block from malloc or new: " + cmp.Or(b.home, "none has contained it so far") + ". value_origin says where it came from."
	if e := b.overrun; e != nil {
		stray = fmt.Sprintf("is %d bytes past the end of a %d-byte block, allocated by %s.", b.pointer-e.start-e.size, e.size, described[*e].Cite())
	}
	if f.course == neverInHeap {
		return view.Hex(b.pointer) + " " + stray
	}
	text := fmt.Sprintf("%#x is at offset %d of a %d-byte block", b.pointer, b.pointer-b.start, b.size)
	for i, part := range strings.Split(courses[f.course], "%s") {
		if text += part; i < len(f.cited) && f.cited[i] < 0 {
			text += "a call too early to be kept"
		} else if i < len(f.cited) {
			text += described[b.events[f.cited[i]]].Cite()
		}
	}
	if b.overrun != nil {
		text += " It also " + stray
	}
	return text
}

// cutShort is the answer after an interrupt, when what happened last is not known.
func (b *biography) cutShort(expression string) Allocation {
	return Allocation{
		Expression: expression, Pointer: view.Hex(b.pointer), State: "unknown", Events: []HeapEvent{}, Total: b.total,
		Summary: fmt.Sprintf("The search was interrupted, so the state of %#x is not known. It had found %d allocations and frees of that memory.", b.pointer, b.total),
	}
}

// Cite names the line and its callers, because the line is often in a destructor or a wrapper.
func (e HeapEvent) Cite() string {
	const callers = 2
	own := slices.DeleteFunc(slices.Clone(e.Stack), func(f analysis.StackFrame) bool { return !f.User })
	var places []string
	for _, frame := range own[min(1, len(own)):min(1+callers, len(own))] {
		places = append(places, frame.String())
	}
	if len(places) == 0 {
		return analysis.Quote(e.Site)
	}
	return fmt.Sprintf("%s (called from %s)", analysis.Quote(e.Site), strings.Join(places, ", from "))
}
