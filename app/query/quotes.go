package query

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/source"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/store"
)

// Recheck implements source.Quoter. The steps are all of one file, so its warning is given once.
func (t *CallTrace) Recheck(warningOf func(view.Place) string) {
	if warning := warningOf(t.Place); !strings.Contains(t.Ending, warning) {
		t.Ending += " " + warning
	}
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

// sourceWarnings says which of the files that a session's evidence quotes may not be what ran.
func (s *Service) sourceWarnings(stored *session.Session, evidence []store.Evidence) []string {
	quoted := map[view.Text]string{}
	for _, e := range evidence {
		findQuotes(json.RawMessage(e.Body), quoted)
	}
	sources, warnings := s.sessions.Sources(stored), []string{}
	for _, file := range slices.Sorted(maps.Keys(quoted)) {
		if warning := cmp.Or(quoted[file], sources.Warning(view.Place{File: file})); warning != "" {
			warnings = append(warnings, warning)
		}
	}
	return warnings
}

// findQuotes collects the files that a reply of any shape quotes, each with the warning that it was given then.
func findQuotes(reply json.RawMessage, quoted map[view.Text]string) {
	var (
		parts   []json.RawMessage
		members map[string]json.RawMessage
		site    view.Site
	)
	if json.Unmarshal(reply, &parts) != nil && json.Unmarshal(reply, &members) == nil {
		parts = slices.Collect(maps.Values(members))
		if json.Unmarshal(reply, &site) == nil && (site.Source != "" || site.SourceWarning != "") && quoted[site.File] == "" {
			quoted[site.File] = site.SourceWarning
		}
	}
	for _, part := range parts {
		findQuotes(part, quoted)
	}
}
