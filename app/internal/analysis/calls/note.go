package calls

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/internal/analysis"
)

// heading is what a search learns beside its rows.
type heading struct {
	Note       string
	Unreadable int
}

func (l *lister) Heading() heading {
	var notes []string
	if l.found == 0 && l.planned && l.era == len(l.eras) {
		notes = append(notes, l.nothingFound())
	}
	if l.unreadable > 0 {
		notes = append(notes, fmt.Sprintf("Not listed: %d at which the condition could not be evaluated. %s", l.unreadable, l.obstacle))
	}
	for _, e := range l.eras {
		for _, s := range e.sites {
			if caveat := s.caveat(); caveat != "" && !slices.Contains(notes, caveat) {
				notes = append(notes, caveat)
			}
		}
	}
	if l.isIndirect && len(l.eras) > 0 {
		notes = append(notes, "These are the calls of the version that the loader chose for the processor. They include the library's own, "+
			"and those of any function with the same code, as memcpy and memmove have. A call that the compiler did in line is not listed.")
	}
	return heading{strings.Join(notes, " "), l.unreadable}
}

func (l *lister) nothingFound() string {
	if l.Condition == "" {
		return "That code exists, but this process never reached it."
	}
	return "That code exists, but this process never reached it with the condition true."
}

// caveat says how the hits of a site may differ from what the source says.
func (s *site) caveat() string {
	switch {
	case s.File == "":
		return "There is no debug info for it, so args are the first integer registers."
	case !s.Optimised:
		return ""
	case !s.IsEntry:
		return "This code is optimised: the compiler may have moved or copied the line, so it may have other hits than the source says."
	case s.Inlined:
		return "It is inlined in optimised code: calls that the compiler merged, unrolled or removed are not all listed."
	case analysis.IsGo(s.File):
		return ""
	}
	return "This code is optimised: a call that the compiler removed, or a recursive one that it turned into a loop, is not listed."
}
