package guests

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/rrscope/rrscope/app/caller"
	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/gdbproxy"
	"github.com/rrscope/rrscope/app/internal/rr"
	"github.com/rrscope/rrscope/app/internal/safely"
	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/view"
)

// callGrace is how long a function call may go on after Ctrl-C.
const callGrace = 2 * time.Second

// Visit is one gdb's stay.
type Visit struct {
	*Place
	Done Done
}

// Done is what a gdb has done.
type Done struct {
	SessionID string `json:"session_id"`
	Moment    string `json:"moment"` // where it was last known to be
	Packets   int    `json:"packets"`
	Motions   int    `json:"motions"`
}

// Admit keeps room for a gdb until Leave.
func (p *Place) Admit(ctx context.Context) (*Visit, error) {
	loaded, err := p.target.Trace.LoadedBy(ctx, p.target.Process, p.target.Program())
	if err != nil {
		return nil, err
	} else if loaded != nil {
		p.LoadedAt = &loaded.Offset
	}
	if d := p.desk; d.attached.Add(1) > d.most {
		d.attached.Add(-1)
		return nil, fault.New(fault.Conflict, "The service has room for %d of its users' own gdbs at once, and is full.", d.most).
			Then("Quit one of them, or use `rrscope dap`.")
	}
	return &Visit{Place: p, Done: Done{SessionID: p.SessionID, Moment: p.Moment}}, nil
}

// Leave gives up the room.
func (v *Visit) Leave() { v.desk.attached.Add(-1) }

// Serve starts a replay, calls ready once that is at the place, and answers gdb until it leaves, which is no error.
// The caller then closes the stream.
func (v *Visit) Serve(ctx context.Context, stream io.ReadWriter, ready func()) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	link, arrived, packets := gdbproxy.NewLink(stream), make(chan *gdbproxy.Guest, 1), make(chan string)
	safely.Go(func() {
		defer end(io.EOF)
		listen(ctx, end, link, arrived, packets)
	})
	cursor, err := v.reach(ctx)
	if errors.Is(err, fault.Again) {
		cursor, err = v.reach(ctx)
	}
	if err != nil {
		return reason(ctx, err)
	}
	defer cursor.Release()
	defer context.AfterFunc(ctx, safely.Func(cursor.Release))()
	guest, err := gdbproxy.NewGuest(v.target, cursor, func(here rr.Position) string {
		return here.String() + "\n" + caller.Origin(ctx) + view.MomentPath(v.SessionID, here.String(), view.Focus{})
	})
	if err == nil {
		arrived <- guest
		ready()
		err = v.answer(ctx, guest, cursor, link, packets)
	}
	if errors.Is(err, rsp.ErrLost) && ctx.Err() == nil {
		err = lost(ctx, cursor)
	}
	return reason(ctx, err)
}

// listen reads ahead of the answers, so that Ctrl-C and a hang-up are noticed during a motion.
func listen(ctx context.Context, end func(error), link *gdbproxy.Link, arrived <-chan *gdbproxy.Guest, packets chan<- string) {
	var guest *gdbproxy.Guest
	for {
		packet, err := link.Next()
		if err != nil {
			return
		}
		select {
		case guest = <-arrived:
		default:
		}
		if guest == nil {
			return // it spoke before it was told to
		} else if packet == rsp.Break {
			stuck := guest.Interrupt()
			time.AfterFunc(callGrace, safely.Func(func() {
				if stuck() {
					end(fault.New(fault.Conflict, "rr cannot interrupt a function call, so the replay was ended."))
				}
			}))
			continue
		}
		select {
		case packets <- packet:
		case <-ctx.Done():
			return
		}
	}
}

// reach starts an rr and takes it to the moment.
func (v *Visit) reach(ctx context.Context) (*rr.Cursor, error) {
	opening, err := v.desk.open(v.target)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, safely.Func(opening.Abandon))()
	cursor, err := opening.Wait(ctx)
	if err != nil {
		return nil, err
	}
	if err := safely.Do(func() error { return cursor.Seek(v.at) }); err != nil {
		defer cursor.Release()
		return nil, cursor.Explain(ctx, err)
	}
	return cursor, nil
}

func (v *Visit) answer(ctx context.Context, guest *gdbproxy.Guest, cursor *rr.Cursor, link *gdbproxy.Link, packets <-chan string) error {
	for patience := time.Duration(v.desk.patience.Load()); ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(patience):
			return fault.New(fault.Limit, "gdb asked for nothing in %v, so its replay was ended.", patience)
		case packet := <-packets:
			replies, err := guest.Answer(packet)
			if v.Done.Packets, v.Done.Motions = v.Done.Packets+1, guest.Motions; err != nil && !errors.Is(err, io.EOF) {
				return err
			}
			// gdb lists the threads when a command has stopped. Asking for the moment any oftener would slow its steps.
			if gdbproxy.ListsThreads(packet) && !cursor.Diverted() {
				if now, err := cursor.Now(); err == nil {
					v.Done.Moment = now.String()
				}
			}
			if link.Write(replies...) != nil || err != nil {
				return io.EOF
			}
		}
	}
}

// lost says why rr has gone. The usual advice is for a session, which goes on.
func lost(ctx context.Context, cursor *rr.Cursor) error {
	if cause := cursor.Explain(ctx, rsp.ErrLost); cause.Error() != rr.Ended(ctx).Error() {
		return cause
	}
	return fault.New(fault.Unavailable, "rr has ended, or its trace was deleted.")
}

// reason prefers whatever ended ctx to the errors that followed from it.
func reason(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
