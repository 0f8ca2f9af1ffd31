package session

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/mi"
)

// Point is a breakpoint, watchpoint or catchpoint, with what it takes to set it again in a fresh gdb.
// Its id is gdb's number, in every gdb that the session has.
type Point struct {
	ID        int      `json:"id"`
	Type      string   `json:"type"` // gdb's
	Enabled   bool     `json:"enabled"`
	Temporary bool     `json:"temporary,omitempty"`
	Condition string   `json:"condition,omitempty"`
	Ignore    int      `json:"ignore,omitempty"`
	Script    []string `json:"script,omitempty"`
	Tid       int      `json:"tid,omitempty"` // the only thread that it stops

	Location   string `json:"location,omitempty"`   // of a breakpoint
	Expression string `json:"expression,omitempty"` // of a watchpoint as it was given, or the function that Location stands for
	Watch      string `json:"watch,omitempty"`      // the same memory, in terms that need no scope
	Catch      string `json:"catch,omitempty"`      // the arguments of `catch`
	Space      string `json:"space,omitempty"`      // the only address space in which it means anything

	// The bytes that it watches, if others can write them.
	SharedAt   uint64 `json:"shared_at,omitempty"`
	SharedSize int    `json:"shared_size,omitempty"`

	Place   view.Place `json:"place"`
	Hits    int        `json:"hits,omitempty"`
	Earlier int        `json:"earlier,omitempty"` // the hits that the present gdb did not count
	Dormant bool       `json:"dormant,omitempty"` // it is not set in the present gdb
}

func (s *State) point(id int) *Point {
	if at := slices.IndexFunc(s.Points, func(p Point) bool { return p.ID == id }); at >= 0 {
		return &s.Points[at]
	}
	return nil
}

func space(target replay.Target) string {
	return fmt.Sprintf("%d.%d", target.Process.Pid, target.Image)
}

func touchesPoints(reply mi.Reply) bool {
	return slices.ContainsFunc(reply.Records, func(r mi.Record) bool { return strings.HasPrefix(r.Class, "breakpoint-") })
}

// refreshPoints makes the session's points match gdb's, however they were set.
func (l *live) refreshPoints(ctx context.Context) error {
	ctx = context.WithoutCancel(ctx)
	reply, err := l.r.Do(ctx, "-break-list")
	if err != nil {
		return err
	}
	points := slices.DeleteFunc(slices.Clone(l.Points), func(p Point) bool { return !p.Dormant })
	for _, entry := range reply.Get("BreakpointTable").Get("body").All("bkpt") {
		point := l.point(entry.Int("number"))
		if point == nil {
			if point, err = l.adopt(ctx, entry); err != nil {
				return err
			}
		}
		point.update(entry)
		points, l.LastPoint = append(points, *point), max(l.LastPoint, point.ID)
	}
	slices.SortFunc(points, func(a, b Point) int { return a.ID - b.ID })
	l.Points = points
	return nil
}

func (p *Point) update(entry mi.Value) {
	p.Enabled, p.Temporary = entry.Str("enabled") == "y", entry.Str("disp") == "del"
	p.Ignore, p.Hits = entry.Int("ignore"), p.Earlier+entry.Int("times")
	if condition := entry.Str("cond"); !strings.HasPrefix(condition, replay.ConditionStandIn) {
		p.Condition = condition
	}
	p.Place, p.Script = locationsOf(entry)[0].Place, nil
	for _, line := range entry.Get("script").Members {
		p.Script = append(p.Script, line.Text)
	}
}

// adopt works out how to set again a point that gdb has just made.
func (l *live) adopt(ctx context.Context, entry mi.Value) (point *Point, err error) {
	point = &Point{ID: entry.Int("number"), Type: entry.Str("type")}
	switch {
	case point.Type == "catchpoint":
		filter := strings.ReplaceAll(entry.Str("what"), ",", "")
		if kind := entry.Str("catch-type"); kind != "syscall" && kind != "signal" || strings.HasPrefix(filter, "<") {
			filter = map[string]string{"<any signal>": "all"}[filter]
		}
		point.Catch = strings.TrimSpace(entry.Str("catch-type") + " " + cmp.Or(entry.Str("regexp"), filter))
	case strings.HasSuffix(point.Type, "watchpoint"):
		point.Expression, point.Space = strings.TrimPrefix(entry.Str("what"), "-location "), space(l.r.Target)
		if point.Watch, err = l.r.Pin(ctx, point.Expression); refused(err) {
			point.Watch, err = point.Expression, nil // a register or a sum: it has no address
		}
	default:
		point.Location = entry.Str("original-location")
		if address := entry.Str("addr"); strings.HasPrefix(point.Location, "*") && strings.HasPrefix(address, "0x") {
			point.Location, point.Space = "*"+address, space(l.r.Target)
		}
	}
	if thread := entry.Int("thread"); thread != 0 && err == nil {
		point.Tid, err = l.r.TidOf(ctx, thread)
	}
	return point, err
}

func (l *live) restorePoints(ctx context.Context) error {
	for i := range l.Points {
		point := &l.Points[i]
		point.Earlier = point.Hits
		if point.Dormant = point.Space != "" && point.Space != space(l.r.Target); point.Dormant {
			continue
		}
		err := l.r.RestorePoint(ctx, replay.PointSpec{
			Number: point.ID, Command: point.command(), Enabled: point.Enabled,
			Condition: point.Condition, Ignore: point.Ignore, Script: point.Script, Tid: point.Tid,
		})
		if point.Dormant = refused(err); err != nil && !point.Dormant {
			return err
		}
	}
	if l.LastPoint == 0 {
		return nil
	}
	return l.r.SkipPointsTo(ctx, l.LastPoint+1)
}

var watchCommands = map[string]string{"read watchpoint": "rwatch", "acc watchpoint": "awatch"}

// command returns the gdb command that sets the point.
func (p *Point) command() string {
	once := ""
	if p.Temporary {
		once = "t"
	}
	switch {
	case p.Catch != "":
		return once + "catch " + p.Catch
	case p.Watch != "":
		return "with language c++ -- " + cmp.Or(watchCommands[p.Type], "watch") + " " + p.Watch
	case p.Type == "dprintf" && len(p.Script) > 0:
		return "dprintf " + p.Location + "," + strings.TrimPrefix(p.Script[0], "printf ")
	}
	return once + "break " + p.Location
}

// CodeLocation is one address of a breakpoint.
type CodeLocation struct {
	Address view.Text `json:"address"`
	view.Place
}

func locationsOf(entry mi.Value) (locations []CodeLocation) {
	members := entry.Get("locations").Members
	if len(members) == 0 {
		members = []mi.Member{{Value: entry}}
	}
	for _, member := range members {
		function := cmp.Or(member.Str("func"), strings.Trim(member.Str("at"), "<>"))
		frame := replay.Frame{Function: function, File: view.Printable(member.Str("fullname")), Line: member.Int("line")}
		locations = append(locations, CodeLocation{Address: view.Text(member.Str("addr")), Place: frame.Place()})
	}
	return locations
}
