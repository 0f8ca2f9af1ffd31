package answers

import "github.com/rrscope/rrscope/app/view"

// Progress says how much of a scan's result there is.
type Progress struct {
	Total    int  `json:"total" jsonschema:"rows found so far"`
	Complete bool `json:"complete" jsonschema:"the whole recording has been searched, so total is final"`
	view.More
}
