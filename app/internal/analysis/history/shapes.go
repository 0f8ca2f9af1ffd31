package history

import (
	"github.com/rrscope/rrscope/app/internal/answers"
	"github.com/rrscope/rrscope/app/source"
	"github.com/rrscope/rrscope/app/view"
)

// Write is one write to watched memory.
type Write struct {
	Before string `json:"before"`
	After  string `json:"after"`
	view.Site
	Via      string `json:"via,omitempty" jsonschema:"the library function or system call that did it"`
	Pid      int    `json:"pid"`
	ThreadID int    `json:"thread_id"`
	Moment   string `json:"moment" jsonschema:"just after the write"`
}

// History is a page of the writes to some memory.
type History struct {
	Expression string  `json:"expression"`
	Address    string  `json:"address"`
	Span       string  `json:"span" jsonschema:"the part of the recording that was searched"`
	Writes     []Write `json:"writes"`
	answers.Progress
}

// requote brings the lines of a page of stored writes up to date, and ends the page sooner if they no longer fit.
func (h *History) requote(sources *source.Finder, page view.Page) {
	fresh := map[view.Site]view.Site{}
	for i, write := range h.Writes {
		if _, known := fresh[write.Site]; !known {
			fresh[write.Site] = sources.Requote(write.Site)
		}
		h.Writes[i].Site = fresh[write.Site]
	}
	if fitting := view.Fit(h.Writes, view.Budget-len(h.Span)); len(fitting) < len(h.Writes) {
		first, _ := page.Offset() // the page was found by it
		h.Writes, h.More = fitting, view.MoreAfter(first+len(fitting), true)
	}
}
