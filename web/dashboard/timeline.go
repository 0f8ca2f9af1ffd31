package dashboard

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/session"
)

// Heights are in pixels and match the stylesheet's. Widths are percentages, so the picture fits any screen.
const (
	busyLane, busyBar   = 92, 44
	quietLane, quietBar = 44, 22
	axisHeight          = 26

	lanesShown   = 8    // beside those with marks
	margin       = 3.0  // on each side
	captionWidth = 0.75 // of one character
)

// timeline is the picture of a recording and an investigation of it.
type timeline struct {
	Lanes          []*lane
	Marks          []*mark
	Arcs           []arc
	Ticks          []tick
	Height, AxisY  int
	Omitted        int
	Crowded        bool
	Earlier, Later *mark // the neighbours of the current mark
}

// lane is the life of one thread.
type lane struct {
	Name, Detail string
	Failed, Busy bool
	From, To     float64
	Y            int
	thread       session.OutlineThread
	minor        bool // not its process's first thread
}

// arc is one step of the path.
type arc struct {
	Curve     string
	X         float64 // of its arrow
	Y         int
	Backwards bool
}

type tick struct {
	X     float64
	Event int64
}

// drawTimeline rings the current moment, which may be empty.
func drawTimeline(i investigation, current string) (t timeline) {
	marks, path := marksOf(i, current)
	t.Marks, t.Crowded = marks, len(marks) > 8
	t.layOutLanes(i.outline)
	t.spread(i.outline.LastEvent)
	t.caption()
	for step := 1; step < len(path); step++ {
		if a := arcBetween(path[step-1], path[step]); !slices.Contains(t.Arcs, a) {
			t.Arcs = append(t.Arcs, a)
		}
	}
	if at := slices.IndexFunc(marks, func(m *mark) bool { return m.Current }); at >= 0 {
		if at > 0 {
			t.Earlier = marks[at-1]
		}
		if at+1 < len(marks) {
			t.Later = marks[at+1]
		}
	}
	return t
}

func lanesOf(outline session.Outline) (lanes []*lane) {
	for _, process := range outline.Processes {
		for n, thread := range process.Threads {
			l := &lane{Name: process.Command, Detail: fmt.Sprintf("%d · %s", process.Pid, shortEnding(process.Ending)), Failed: process.Failed, thread: thread}
			if n > 0 {
				l.Name, l.Detail, l.Failed, l.minor = fmt.Sprint("thread ", n+1), fmt.Sprint("of process ", process.Pid), false, true
			}
			lanes = append(lanes, l)
		}
	}
	return lanes
}

func shortEnding(ending string) string {
	ending, _, _ = strings.Cut(ending, " (")
	return strings.NewReplacer("was killed by ", "", "exited with code", "exit", "has no recorded end", "no end").Replace(ending)
}

// layOutLanes keeps every lane with a mark, and as many others as are easy to read: failed processes first, minor threads last.
func (t *timeline) layOutLanes(outline session.Outline) {
	lanes, homes := lanesOf(outline), map[*mark]*lane{}
	t.Omitted = outline.Omitted
	for _, m := range t.Marks {
		at := slices.IndexFunc(lanes, func(l *lane) bool { return l.thread.Tid == m.tid })
		if at < 0 {
			at, t.Omitted = len(lanes), max(0, t.Omitted-1)
			lanes = append(lanes, &lane{Name: "another thread", Detail: fmt.Sprint("id ", m.tid), thread: session.OutlineThread{Tid: m.tid, Start: m.at.Event}})
		}
		home := lanes[at]
		home.Busy, homes[m] = true, home
		home.thread.Start, home.thread.End = min(home.thread.Start, m.at.Event), max(home.thread.End, m.at.Event)
	}
	quiet := slices.DeleteFunc(slices.Clone(lanes), func(l *lane) bool { return l.Busy })
	slices.SortStableFunc(quiet, func(a, b *lane) int { return a.dullness() - b.dullness() })
	dropped := quiet[min(len(quiet), lanesShown):]
	t.Lanes = slices.DeleteFunc(lanes, func(l *lane) bool { return slices.Contains(dropped, l) })
	t.Omitted += len(dropped)
	for _, l := range t.Lanes {
		if l.Busy {
			l.Y, t.AxisY = t.AxisY+busyBar, t.AxisY+busyLane
		} else {
			l.Y, t.AxisY = t.AxisY+quietBar, t.AxisY+quietLane
		}
	}
	t.Height = t.AxisY + axisHeight
	for m, home := range homes {
		m.Y = home.Y
	}
}

func (l *lane) dullness() int {
	switch {
	case l.Failed:
		return 0
	case l.minor:
		return 2
	}
	return 1
}

// spread places marks and the ends of lanes from left to right. The moments that matter often
// share one event, so most of the width goes by order and only some by event number.
func (t *timeline) spread(lastEvent int64) {
	const byEvent, edgeRoom = 0.14, 0.2
	type stop struct {
		event int64
		phase int // within an event: starts, marks, ends
		room  float64
		x     *float64
	}
	var stops []stop
	for _, l := range t.Lanes {
		stops = append(stops, stop{l.thread.Start, 0, edgeRoom, &l.From}, stop{l.thread.End, 2, edgeRoom, &l.To})
	}
	for _, m := range t.Marks {
		stops = append(stops, stop{m.at.Event, 1, 1, &m.X})
	}
	if len(stops) == 0 {
		return
	}
	slices.SortStableFunc(stops, func(a, b stop) int { return cmp.Or(cmp.Compare(a.event, b.event), a.phase-b.phase) })
	ranks := make([]float64, len(stops))
	for i := 1; i < len(stops); i++ {
		ranks[i] = ranks[i-1] + (stops[i-1].room+stops[i].room)/2
	}
	first := stops[0].event
	events := float64(max(lastEvent, stops[len(stops)-1].event, first+1) - first)
	for i, s := range stops {
		share := byEvent*float64(s.event-first)/events + (1-byEvent)*ranks[i]/ranks[len(ranks)-1]
		*s.x = math.Round((margin+share*(100-2*margin))*100) / 100
		t.addTick(tick{*s.x, s.event}, i == len(stops)-1)
	}
}

func (t *timeline) addTick(next tick, final bool) {
	const room = 14
	if n := len(t.Ticks); n == 0 || (next.X-t.Ticks[n-1].X >= room && next.Event != t.Ticks[n-1].Event) {
		t.Ticks = append(t.Ticks, next)
	} else if final && n > 1 {
		t.Ticks[n-1] = next
	}
}

// caption names each mark's function and line, if that fits between its neighbours on the lane.
func (t *timeline) caption() {
	for _, m := range t.Marks {
		room := 2 * min(m.X, 100-m.X)
		for _, other := range t.Marks {
			if other != m && other.Y == m.Y {
				room = min(room, math.Abs(other.X-m.X))
			}
		}
		if m.Function == "" {
			continue
		}
		name, _, _ := strings.Cut(string(m.Function), "<")
		name = name[strings.LastIndex(name, ":")+1:]
		m.Caption = captionWithin(name, int(m.Line), int(room/captionWidth))
	}
}

func captionWithin(function string, line, characters int) string {
	const shortestName = 4
	suffix := ""
	if line > 0 {
		suffix = fmt.Sprint(":", line)
	}
	switch room := characters - len(suffix); {
	case room >= len(function):
		return function + suffix
	case room > shortestName:
		return fmt.Sprintf("%.*s…%s", room-1, function, suffix)
	case room >= 0:
		return suffix
	}
	return ""
}

// arcBetween bows upwards, the more the further it goes. Its arrow is at the middle.
func arcBetween(from, to *mark) arc {
	middle := (from.X + to.X) / 2
	rise := min(20+1.8*math.Abs(to.X-from.X), 70)
	if to.X > from.X {
		rise += 12 // clear of a step back over the same ground
	}
	control := (from.Y+to.Y)/2 - int(rise)
	if from.Y != to.Y {
		control = (from.Y + to.Y) / 2
	}
	return arc{
		Curve: fmt.Sprintf("M%g %d Q%.2f %d %g %d", from.X, from.Y, middle, control, to.X, to.Y),
		X:     math.Round(middle*100) / 100, Y: (from.Y + 2*control + to.Y) / 4, Backwards: to.X < from.X,
	}
}
