package dashboard

import (
	"cmp"
	"strings"

	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/store"
)

const (
	callsPerPage = 100
	bytesPerPage = 200_000 // of arguments and replies, which is what a page's time goes on
	maxInline    = 1500    // a larger call's JSON is fetched when it is opened
	maxSubject   = 160
)

// spot is a moment with what the history says is there.
type spot struct {
	view.Site
	Moment, URL string
	Focused     bool // on another thread or frame than the moment shows by itself
}

func spotAt(sessionID, moment string, site view.Site) spot {
	return spot{Site: site, Moment: moment, URL: momentURL(sessionID, moment)}
}

// focusedSpot leads to the thread and frame that were selected.
func focusedSpot(sessionID, moment string, focus view.Focus) spot {
	return spot{focus.Site, moment, view.MomentPath(sessionID, moment, focus), focus.ThreadID != 0}
}

// call is an audit row, made readable.
type call struct {
	store.AuditRow
	Number        int64 // within its session; 0 where that is not shown
	Verb, Subject string
	Terms         []span // what narrowed it, such as its condition
	Result        []span
	Spot          spot // where it left the session or pointed
	Exhibit       exhibit
	Inline        bool
}

// ShownArguments is the call's arguments, for display.
func (c call) ShownArguments() []span { return showJSON(c.Arguments, c.SessionID) }

// ShownReply is the call's reply, for display.
func (c call) ShownReply() []span { return showJSON(c.Reply, c.SessionID) }

func readCall(row store.AuditRow) call {
	arguments, reply := decode[object](row.Arguments), decode[object](row.Reply)
	c := call{AuditRow: row, Inline: len(row.Arguments)+len(row.Reply) <= maxInline}
	phrase, known := phrases[row.Tool]
	c.Verb, c.Subject = phrase.verb, arguments.text(phrase.argument)
	switch {
	case row.Outcome == store.Refused:
		c.Verb, c.Subject = "Refused", arguments.text("method")+" "+arguments.text("path")
	case !known:
		c.Verb, c.Subject = "Called", row.Tool
	case c.Subject == "" && strings.HasSuffix(phrase.argument, "trace"):
		c.Verb = strings.TrimSuffix(c.Verb, " the trace") + " the latest trace"
	case c.Subject == "" && unnamed[row.Tool] != "":
		c.Verb += " " + unnamed[row.Tool]
	case c.Subject != "" && phrase.argument == "count":
		c.Subject = "×" + c.Subject
	}
	c.Subject, c.Result = view.Shorten(c.Subject, maxSubject), resultOf(row, phrase, arguments, reply)
	if row.Tool == "note" { // its text is its result, and no qualifier
		delete(arguments, "text")
	}
	c.Terms = termsOf(phrase, arguments)
	if row.Outcome == store.OK && row.Tool != "wait" { // a job's result has a row of its own
		c.Spot, c.Exhibit = spotIn(row.SessionID, reply), exhibitOf(row)
		c.Exhibit.Next, c.Exhibit.More = followUps(row, arguments, reply)
		c.Exhibit.dropRepeatedAsks()
	}
	return c
}

func termsOf(p phrase, arguments object) (terms []span) {
	for _, q := range qualifiers {
		if value := strings.TrimSpace(arguments.text(q.argument)); value != "" && q.argument != p.argument {
			terms = append(terms, span{Text: " " + q.words + " "}, code(value, maxSubject))
		}
	}
	for _, s := range switches {
		if strings.EqualFold(arguments.text(s.argument), "true") {
			terms = append(terms, span{Text: ", " + s.words})
		}
	}
	return terms
}

func resultOf(row store.AuditRow, p phrase, arguments, reply object) []span {
	switch {
	case row.Outcome == store.Running:
		return sentence("Still running when it answered. " + reply.text("progress"))
	case row.Outcome != store.OK:
		return sentence(cmp.Or(reply.text("err_msg"), row.Reply))
	case row.Tool == "note":
		return sentence(arguments.text("text"))
	case p.result != nil:
		return p.result(reply)
	}
	return ownSentence(reply)
}

// spotIn finds the moment in a reply, and its place in the user's own code if it has one.
func spotIn(sessionID string, reply object) spot {
	if focus := field[view.Focus](reply, "focus"); focus != (view.Focus{}) && sessionID != "" {
		return focusedSpot(sessionID, reply.text("moment"), focus)
	}
	if reply["stop"] != nil {
		reply = field[object](reply, "stop")
	}
	site := siteIn(reply)
	for _, name := range []string{"initial_location", "location", "user_frame"} {
		if inner := siteIn(field[object](reply, name)); inner.Function != "" {
			if site = inner; inner.Source == "" {
				site.Source, site.SourceWarning = reply.text("source"), reply.text("source_warning")
			}
		}
	}
	return spotAt(sessionID, reply.text("moment"), site)
}

func siteIn(o object) view.Site {
	return view.Site{
		Place:  view.Place{Function: view.Text(o.text("function")), File: view.Text(o.text("file")), Line: view.Number(o.number("line"))},
		Source: o.text("source"), SourceWarning: o.text("source_warning"),
	}
}

// readCalls reads as many of the rows as make a page, and reports whether any are left.
func readCalls(rows []store.AuditRow) (calls []call, more bool) {
	size := 0
	for _, row := range rows {
		if len(calls) == callsPerPage || size > bytesPerPage {
			return calls, true
		}
		size += len(row.Arguments) + len(row.Reply)
		calls = append(calls, readCall(row))
	}
	return calls, false
}
