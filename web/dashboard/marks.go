package dashboard

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/view"
)

// More than this cannot be told apart in one picture, so the latest are shown.
const (
	visitsShown = 24
	pinsShown   = 8 // notes, and checkpoints
)

// mark is one moment on the timeline, with everything that is there.
type mark struct {
	spot
	Failure, Note, Checkpoint, Current bool
	Call                               int64 // the first call that went there
	Evidence                           bool  // a link of a chain

	at     moment.Moment
	tid    int // of its lane
	offset int // of its visit
	titles []string

	X       float64 // percent
	Y       int
	Caption string // where there is room
}

// Title says what is at the mark.
func (m *mark) Title() string {
	where := fmt.Sprint("Event ", m.at.Event)
	if m.Function != "" {
		where = m.String()
	}
	return strings.Join(append([]string{where}, m.titles...), "\n")
}

// follow makes a mark lead to the thread and frame of its note or checkpoint.
func (m *mark) follow(pin spot) {
	if pin.Focused && !m.Failure {
		m.spot = pin
	}
}

func (m *mark) describe(format, text string) {
	const most = 6
	if title := fmt.Sprintf(format, view.Shorten(text, 120)); len(m.titles) < most && !slices.Contains(m.titles, title) {
		m.titles = append(m.titles, title)
	}
}

// inTime orders marks by their clocks. Without those, moments within one tick carry no order, so it uses what else
// is known: nothing follows the failure, a step or a chain has a direction, and code without branches runs upwards.
func inTime(a, b *mark) int {
	if a.at.Event == b.at.Event && a.at.Clock != 0 && b.at.Clock != 0 && a.at.End == b.at.End {
		return cmp.Or(cmp.Compare(a.at.Clock, b.at.Clock), cmp.Compare(a.at.PC, b.at.PC), cmp.Compare(a.at.Cursor, b.at.Cursor))
	}
	rank := func(m *mark) int {
		switch {
		case m.at.End:
			return math.MaxInt
		case m.Failure:
			return math.MaxInt - 1
		}
		return m.offset
	}
	return cmp.Or(cmp.Compare(a.at.Event, b.at.Event), cmp.Compare(a.at.Tid, b.at.Tid), cmp.Compare(a.at.Ticks, b.at.Ticks),
		cmp.Compare(rank(a), rank(b)), cmp.Compare(a.at.PC, b.at.PC))
}

// markSet collects one mark for each moment.
type markSet struct {
	sessionID string
	sites     map[string]view.Site
	marks     []*mark
}

// at returns a moment's mark. For anything that is not a moment, it is one that is never drawn.
func (s *markSet) at(name string) *mark {
	parsed, err := moment.Parse(name)
	if i := slices.IndexFunc(s.marks, func(m *mark) bool { return m.at.Tid == parsed.Tid && m.at.Same(parsed) }); i >= 0 {
		return s.marks[i]
	}
	m := &mark{spot: spotAt(s.sessionID, name, s.sites[name]), at: parsed, tid: parsed.Tid}
	if err == nil {
		s.marks = append(s.marks, m)
	}
	return m
}

// date gives each bare moment an event to be drawn at: that of the latest mark before it in its process, or else its thread's first.
func (s *markSet) date(outline session.Outline) {
	pids, starts := map[int]int{}, map[int]int64{}
	for _, process := range outline.Processes {
		for _, thread := range process.Threads {
			pids[thread.Tid], starts[thread.Tid] = process.Pid, thread.Start
		}
	}
	bare := slices.DeleteFunc(slices.Clone(s.marks), func(m *mark) bool { return !m.at.IsBare() })
	for _, m := range bare {
		m.at.Event = starts[m.at.Tid]
	}
	for _, m := range bare {
		for _, other := range s.marks {
			if pids[other.at.Tid] == pids[m.at.Tid] && other.at.Clock != 0 && cmp.Or(cmp.Compare(other.at.Clock, m.at.Clock), cmp.Compare(other.at.PC, m.at.PC)) < 0 {
				m.at.Event = max(m.at.Event, other.at.Event)
			}
		}
	}
}

// visit is a moment that a call went to or pointed at.
type visit struct {
	moment string
	call   *call
	link   *link // nil if the session itself went there
	offset int   // steps forwards less steps backwards, when the moment was first reached
}

func direction(tool string) int {
	switch {
	case strings.HasPrefix(tool, "reverse_"):
		return -1
	case slices.Contains([]string{"continue", "step", "next", "stepi", "nexti", "finish"}, tool):
		return 1
	}
	return 0
}

func visitsOf(calls []call) (visits []visit) {
	offsets := map[string]int{}
	add := func(moment string, c *call, l *link, offset int) {
		if _, seen := offsets[moment]; !seen {
			offsets[moment] = offset
		}
		visits = append(visits, visit{moment, c, l, offsets[moment]})
	}
	here := ""
	for i := range calls {
		c := &calls[i]
		if at := c.Spot.Moment; at != "" && at != here && c.Tool != "note" && c.Tool != "checkpoint_delete" {
			add(at, c, nil, offsets[here]+direction(c.Tool))
			here = at
		}
		for j, l := range c.Exhibit.Links {
			if c.Exhibit.Reverse && l.Moment != "" {
				add(l.Moment, c, l, offsets[here]-1-j)
			} else if (c.Exhibit.Chain || l.pinned) && l.Moment != "" {
				add(l.Moment, c, l, offsets[here]-len(c.Exhibit.Links)+j)
			} else if _, seen := offsets[l.Moment]; c.Exhibit.InOrder && !seen { // it orders the rows that are visited later
				offsets[l.Moment] = offsets[here] - len(c.Exhibit.Links) + j
			}
		}
	}
	return visits
}

// failedTid is the thread that the diagnosis blames, or 0. In a hang, it is not the one that the moment names.
func failedTid(i investigation) int {
	for _, process := range i.outline.Processes {
		if n := i.Diagnosis.ThreadID; process.Pid == i.Diagnosis.Pid && 0 < n && n <= len(process.Threads) {
			return process.Threads[n-1].Tid
		}
	}
	return 0
}

// marksOf returns an investigation's marks in order of time, and its path in the order that it was taken.
func marksOf(i investigation, current string) (marks, path []*mark) {
	set := markSet{sessionID: i.Row.ID, sites: i.sites}
	failure := set.at(i.Failure.Moment)
	failure.Failure, failure.tid = true, cmp.Or(failedTid(i), failure.tid)
	failure.describe("%s", "The failure")
	for _, v := range last(visitsOf(i.Calls), visitsShown) {
		m := set.at(v.moment)
		m.offset = v.offset
		if v.link == nil {
			m.Call = cmp.Or(m.Call, v.call.Number)
			m.describe("Call %s", fmt.Sprintf("%d: %s %s", v.call.Number, v.call.Verb, v.call.Subject))
		} else {
			m.Evidence = true
			m.describe("Call %s", fmt.Sprintf("%d: %s", v.call.Number, v.link.Label))
		}
		if !m.at.IsZero() && (v.link == nil || (v.call.Exhibit.Reverse && v.link.Part == "")) {
			path = append(path, m)
		}
	}
	for _, checkpoint := range last(i.Checkpoints, pinsShown) {
		m := set.at(checkpoint.Moment)
		m.Checkpoint = true
		m.follow(checkpoint.At)
		m.describe("Checkpoint %s", fmt.Sprint(checkpoint.ID, " ", checkpoint.Name))
	}
	for _, n := range i.placeNotes(last(i.Notes, pinsShown)) {
		m := set.at(n.Moment)
		m.Note = true
		m.follow(n.At)
		m.describe("Note: %s", n.Text)
	}
	set.at(current).Current = true
	set.date(i.outline)
	slices.SortStableFunc(set.marks, inTime)
	return set.marks, slices.Compact(path)
}
