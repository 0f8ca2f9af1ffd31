package dashboard

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"strconv"
	"strings"

	"github.com/rrscope/rrscope/app/query"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/store"
)

// question is a tool that a page may run. None of them moves a session.
type question struct {
	label string // goes before its phrase's argument
	local bool   // it reads a frame, so without a moment it would depend on where the agent has gone since
}

var questions = map[string]question{
	"value_origin":  {"Trace the origin of", true},
	"value_history": {"List the writes to", true},
	"allocation":    {"Follow the heap block of", true},
	"call_trace":    {"Trace this call", true},
	"call_tree":     {"Show the calls under", true},
	"why":           {"Explain", true},
	"calls":         {"List the hits of", false},
	"output":        {"Read the output", false},
	"output_origin": {"Trace the origin of the output", false},
	"compare":       {"Compare with", false},
	"races":         {"Find races in", false},
	"record":        {"Record again:", false},
	"diagnose":      {"Diagnose", false},
}

// suggestion is a call that an answer proposes, as a person can make it.
type suggestion struct {
	Label, Subject string
	Why            []span
	Action         string    // where its form goes, or else
	URL            string    // the page that does for it
	question       [3]string // its tool, moment and expression
}

// proposal is a view.Call of any release.
type proposal struct {
	Tool, Why string
	Arguments object
	subject   string // in place of its argument
}

// suggestionsIn reads a reply's next and alternatives. from is where the reply was made, as far as that is known.
func suggestionsIn(reply object, from viewpoint) (found []suggestion) {
	for _, p := range append([]proposal{field[proposal](reply, "next")}, field[[]proposal](reply, "alternatives")...) {
		if s := p.suggestion(from); s.Action != "" || s.URL != "" {
			found = append(found, s)
		}
	}
	return found
}

func (p proposal) suggestion(from viewpoint) suggestion {
	form := formOf(p.Arguments)
	s := suggestion{Why: sentence(p.Why), Subject: view.Shorten(cmp.Or(p.subject, form.Get(phrases[p.Tool].argument)), maxItem)}
	q, offered := questions[p.Tool]
	if !offered {
		if v, _ := viewpointIn(form.Get); v.SessionID != "" && v.Moment != "" {
			v.Call = from.Call
			s.Label, s.Subject, s.URL = "Open that moment", "", v.URL()
		}
		return s
	}
	if p.Tool == "output" && form.Has("trace") && !form.Has("cursor") { // the trace's page has it, with a way on from each line
		s.Label, s.URL = q.label, traceURL(form.Get("trace"))+"?"+url.Values{"pattern": form["pattern"]}.Encode()+"#output"
		return s
	}
	if form.Has("frame_num") { // which may be deep in a test framework, and is no place to read the answer
		form.Set(usualFrame, "true")
	}
	if q.local && !form.Has("session_id") {
		form.Set("session_id", from.SessionID)
	}
	if form.Get("session_id") == from.SessionID && !form.Has("moment") && from.Moment != "" && q.local {
		own := form
		form = from.Fields()
		maps.Copy(form, own)
	}
	if s.Subject == "" {
		s.Subject = unnamed[p.Tool]
	}
	if !q.local || form.Has("moment") {
		s.Label, s.Action = q.label, "/ask/"+p.Tool+"?"+form.Encode()
		s.question = [3]string{p.Tool, form.Get("moment"), form.Get("expression")}
	}
	return s
}

func formOf(arguments object) url.Values {
	form := url.Values{}
	for name, raw := range arguments {
		if strings.HasPrefix(string(raw), "[") {
			form[name] = decode[[]string](string(raw))
		} else if value := arguments.text(name); value != "" {
			form.Set(name, value)
		}
	}
	return form
}

// followUps returns what an answer suggests, and the way to its next page.
func followUps(row store.AuditRow, arguments, reply object) (next []suggestion, more string) {
	if _, offered := questions[row.Tool]; !offered || row.Tool == "diagnose" { // its suggestions stand with the failure
		return nil, ""
	}
	from, _ := viewpointIn(arguments.text) // a call that succeeded had numbers
	if from.SessionID == "" {
		from, _ = viewpointIn(reply.text)
	}
	from.Call = row.ID
	if cursor := reply["cursor"]; cursor != nil {
		again := maps.Clone(arguments)
		again["cursor"] = cursor
		more = proposal{Tool: row.Tool, Arguments: again}.suggestion(viewpoint{}).Action
	}
	return append(suggestionsIn(reply, from), otherOccurrences(row.Tool, arguments, reply)...), more
}

// otherOccurrences offers the neighbours of the printing that output_origin followed.
func otherOccurrences(tool string, arguments, reply object) (others []suggestion) {
	followed := field[query.OutputMatch](reply, "match").Occurrence
	for _, n := range []int{followed - 1, followed + 1} {
		if tool == "output_origin" && 1 <= n && n <= reply.number("occurrences") {
			again := maps.Clone(arguments)
			again["occurrence"], again["trace"] = []byte(strconv.Itoa(n)), reply["trace"]
			delete(again, "cursor")
			s := proposal{Tool: tool, Arguments: again}.suggestion(viewpoint{})
			s.Label, s.Subject = fmt.Sprint("Follow number ", n, " instead"), ""
			others = append(others, s)
		}
	}
	return others
}

// NextSteps is what the diagnosis suggests, asked from the failure wherever the session is now.
func (i investigation) NextSteps() []suggestion {
	if !i.replayable || i.Diagnosis.Kind == "" {
		return nil
	}
	var from viewpoint
	from.SessionID, from.Moment = i.Row.ID, i.Diagnosis.Moment
	encoded, _ := json.Marshal(i.Diagnosis) // it was decoded from JSON
	return suggestionsIn(decode[object](string(encoded)), i.blamed(from))
}
