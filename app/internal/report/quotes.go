package report

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/store"
)

// sourceWarnings says which of the files that a session's evidence quotes may not be what ran.
func sourceWarnings(s *analysis.Desk, stored *session.Session, evidence []store.Evidence) []string {
	quoted := map[view.Text]string{}
	for _, e := range evidence {
		findQuotes(json.RawMessage(e.Body), quoted)
	}
	sources, warnings := s.Sessions.Sources(stored), []string{}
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
