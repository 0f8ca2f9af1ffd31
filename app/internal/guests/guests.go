// Package guests hands a session's moment to a person's own debugger. Nothing here moves the session.
package guests

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/rrscope/rrscope/app/config"
	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/rr"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/internal/handover"
)

// mostGDBs is how many may be attached at once. Each has an rr, with a pass and checkpoints of its own.
const mostGDBs = 4

// Desk admits debuggers. It is safe for concurrent use.
type Desk struct {
	sessions *session.Manager
	open     func(rr.Target) (*rr.Opening, error)
	most     int32
	attached atomic.Int32
	patience atomic.Int64
}

// NewDesk returns a desk that gives each gdb the rr that open starts.
func NewDesk(cfg config.Config, sessions *session.Manager, open func(rr.Target) (*rr.Opening, error)) *Desk {
	d := &Desk{sessions: sessions, open: open, most: int32(min(mostGDBs, max(1, cfg.MaxReplays)))}
	d.SetPatience(time.Hour)
	return d
}

// SetPatience says how long a gdb may stay silent.
func (d *Desk) SetPatience(patience time.Duration) { d.patience.Store(int64(patience)) }

// Attached returns how many gdbs have been admitted and have not left.
func (d *Desk) Attached() int { return int(d.attached.Load()) }

// Place is a spot that has been checked against its session's trace.
type Place struct {
	handover.Start
	desk    *Desk
	session *session.Session
	target  rr.Target
	at      moment.Moment
}

// Find checks a spot. The session may be closed.
func (d *Desk) Find(ctx context.Context, spot handover.Spot) (*Place, error) {
	s, err := d.sessions.Load(ctx, session.Ref{SessionID: spot.SessionID})
	if err != nil {
		return nil, err
	}
	trace, err := d.sessions.Trace(s)
	if err != nil {
		return nil, err
	}
	p := &Place{desk: d, session: s, at: s.At}
	if spot.Moment != "" {
		if p.at, err = moment.Parse(spot.Moment); err != nil {
			return nil, err
		}
	}
	if p.target, err = rr.TargetOf(trace, p.at); err != nil {
		return nil, err
	}
	p.Start = handover.Start{
		SessionID: s.Row.ID, Trace: trace.Name, Failure: s.Row.Failure, Moment: p.at.String(), Program: p.target.Program().Name(),
	}
	return p, p.choose(spot)
}

// choose settles the thread and the frame.
func (p *Place) choose(spot handover.Spot) error {
	s, threads := p.session, p.target.Process.Threads
	p.Tid, p.Frame = p.at.Tid, spot.Frame
	switch {
	case spot.Thread > len(threads):
		return fault.New(fault.NotFound, "The process has no thread %d: its last is %d.", spot.Thread, len(threads))
	case spot.Thread > 0:
		p.Tid = threads[spot.Thread-1].Tid
	case spot.Moment == "":
		p.Tid, p.Goroutine, p.Frame = cmp.Or(s.Selection.Tid, p.Tid), s.Selection.Goroutine, cmp.Or(p.Frame, &s.Selection.Level)
	case p.Frame == nil && p.at.Same(s.At) && s.Stop.UserFrame != nil:
		p.Frame = &s.Stop.UserFrame.FrameNum
	}
	p.Thread = p.target.ThreadNumber(p.Tid)
	return nil
}

// Copy opens another session where the place's own stands, for an editor to take to the place and drive.
func (p *Place) Copy(ctx context.Context) (start handover.Start, err error) {
	s, start := p.session, p.Start
	start.SessionID, err = p.desk.sessions.OpenAt(ctx, p.target.Trace, session.State{Stop: s.Stop, Selection: s.Selection}, s.Row.Failure)
	return start, err
}
