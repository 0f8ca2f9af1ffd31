package session

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/rr"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/mi"
)

// motionTimeout bounds a motion for which the caller sets no time, in case the caller has gone.
const motionTimeout = 10 * time.Minute

// Verb is a way to run the program: the end of its MI command.
type Verb string

// The verbs.
const (
	Continue        Verb = "continue"
	Step            Verb = "step"
	Next            Verb = "next"
	Finish          Verb = "finish"
	StepInstruction Verb = "step-instruction"
	NextInstruction Verb = "next-instruction"
)

// Motion is one request to run.
type Motion struct {
	Verb     Verb
	Backward bool
	Count    int           // for the stepping verbs
	Timeout  time.Duration // 0 for the default
}

func (m Motion) operation() string {
	operation := "-exec-" + string(m.Verb)
	if m.Backward {
		operation += " --reverse"
	}
	if m.Count > 1 {
		operation += fmt.Sprint(" ", m.Count)
	}
	return operation
}

// Move runs the session until it stops.
func (m *Manager) Move(ctx context.Context, ref Ref, motion Motion) (Stop, error) {
	return with(ctx, m, ref, func(ctx context.Context, l *live) (Stop, error) { return l.move(ctx, motion) })
}

func (l *live) move(ctx context.Context, motion Motion) (Stop, error) {
	if l.At.End && !motion.Backward {
		return l.Stop.requoted(l.finder()), nil
	}
	if motion.Timeout == 0 {
		motion.Timeout = motionTimeout
	}
	if err := l.leaveGoroutine(ctx, motion.Verb); err != nil {
		return Stop{}, err
	}
	if stepped, err := l.stepGoroutine(ctx, motion); stepped || err != nil {
		return l.Stop, err
	}
	expected, err := l.expectedFrame(ctx, motion)
	if err != nil {
		return Stop{}, err
	}
	intent, err := l.intentOf(ctx, motion)
	if err != nil {
		return Stop{}, err
	}
	shared, err := l.sharedValues()
	if err != nil {
		return Stop{}, err
	}
	_, err = l.run(ctx, run{Motion: motion, send: func(ctx context.Context) (mi.Reply, error) {
		l.r.Intend(intent)
		defer l.r.Intend(rr.Intent{})
		return l.r.Move(ctx, motion.Verb != StepInstruction && motion.Verb != NextInstruction, motion.operation())
	}})
	if err == nil {
		err = l.accountForOthers(context.WithoutCancel(ctx), shared, motion.Backward)
	}
	if err == nil && expected != 0 {
		err = l.checkFrame(ctx, motion, expected)
	}
	if user := l.Stop.UserFrame; user != nil {
		err = advise(err, "This is library code with no line information. To get out of it, frame_select %d, then finish or reverse_finish.", user.FrameNum-1)
	}
	return l.Stop, err
}

// run is a gdb command that may move.
type run struct {
	Motion
	send func(context.Context) (mi.Reply, error)
}

// run sends the command, follows any exec that it reaches, and makes the result the session's.
func (l *live) run(parent context.Context, command run) (mi.Reply, error) {
	ctx, cancel := context.WithTimeout(parent, command.Timeout)
	defer cancel()
	for {
		reply, err := command.send(ctx)
		if err == nil || refused(err) {
			if failed := l.follow(parent, reply, err, command.Motion); failed != nil {
				return reply, failed
			}
			if l.Stop.Reason == "interrupted" && parent.Err() == nil && ctx.Err() != nil {
				l.Stop.Description = fmt.Sprintf("Still running after %v, so it was interrupted here. Call again to go on, or raise timeout.", command.Timeout)
			}
		}
		if !reply.Ran || !l.r.AtExec() {
			return reply, err
		}
		next, _ := l.r.Target.Next()
		if err := l.crossExec(parent, next); err != nil || command.Verb != Continue || ctx.Err() != nil {
			return reply, err
		}
	}
}

// follow brings the session up to date with what a command did.
func (l *live) follow(ctx context.Context, reply mi.Reply, refusal error, motion Motion) error {
	ctx = context.WithoutCancel(ctx)
	here, err := l.r.Here()
	if _, stopped := reply.Last("stopped"); err == nil && (stopped || !here.Same(l.At)) {
		cause := l.explain(reply, l.r.WentBackward())
		if refusal != nil {
			cause.text = "gdb gave up here: " + view.Shorten(refusal.Error(), 300)
		} else if motion.Verb == Finish && motion.Backward && cause.reason == "end-stepping-range" {
			cause.text = "Back at the call, before the function was entered."
		}
		err = l.settle(ctx, cause)
	}
	if err == nil && touchesPoints(reply) {
		err = l.refreshPoints(ctx)
	}
	if err != nil {
		l.r.Discard()
	}
	return err
}

// crossExec moves the session to the start of the program that its process has just become.
func (l *live) crossExec(ctx context.Context, target replay.Target) error {
	if err := l.use(ctx, target); err != nil {
		return err
	}
	if err := l.arrive(ctx, l.r.Rewind, nil); err != nil {
		return err
	}
	text := fmt.Sprintf("The process has just started running %s.", view.Printable(target.Program().Exe))
	return l.settle(ctx, why{reason: "exec", text: text})
}

// expectedFrame returns the base of the frame in which a backward motion should end, or 0.
// gdb can miss it around recursion and library calls.
func (l *live) expectedFrame(ctx context.Context, motion Motion) (uint64, error) {
	switch {
	case motion.Backward && motion.Verb == Finish:
		return l.r.FrameBase(ctx, l.Selection.Level+1)
	case motion.Backward && motion.Verb == Next:
		return l.r.FrameBase(ctx, 0)
	}
	return 0, nil
}

func (l *live) checkFrame(ctx context.Context, motion Motion, expected uint64) error {
	base, err := l.r.FrameBase(context.WithoutCancel(ctx), 0)
	switch {
	case err != nil || base == 0 || l.Stop.Reason != "end-stepping-range":
	case base < expected:
		l.Stop.Note = "gdb stopped in a deeper frame than it should have. Call reverse_finish to get out of it."
	case base > expected && motion.Verb == Finish:
		l.Stop.Note = "gdb went back further than the immediate caller. Check with backtrace."
	}
	return err
}

// GotoRequest names a moment to go to.
type GotoRequest struct {
	Ref
	Moment string `json:"moment" jsonschema:"The moment of any stop, query result, note or checkpoint of this trace."`
}

// Goto moves the session to exactly a moment.
func (m *Manager) Goto(ctx context.Context, request GotoRequest) (Stop, error) {
	destination, err := moment.Parse(request.Moment)
	if err != nil {
		return Stop{}, err
	}
	return withAnywhere(ctx, m, request.Ref, func(ctx context.Context, l *live) (Stop, error) {
		if err := l.jump(ctx, destination, nil); err != nil {
			return Stop{}, err
		}
		err := l.settle(ctx, why{reason: "moment", text: "At the moment asked for."})
		return l.Stop, err
	})
}

// EventRequest names an event to go to.
type EventRequest struct {
	Ref
	Event int64 `json:"event" min:"0" jsonschema:"An event number, as in a stop's location or from when."`
}

// RunToEvent moves the session to the first place where its process can stop once an event is complete.
func (m *Manager) RunToEvent(ctx context.Context, request EventRequest) (Stop, error) {
	return withAnywhere(ctx, m, request.Ref, func(ctx context.Context, l *live) (Stop, error) {
		err := l.toEvent(ctx, request.Event)
		return l.Stop, err
	})
}

func (l *live) toEvent(ctx context.Context, event int64) error {
	current, err := replay.TargetOf(l.trace, l.At)
	index, indexErr := l.trace.Index()
	if err := errors.Join(err, indexErr); err != nil {
		return err
	}
	if event > index.LastEvent {
		return fault.New(fault.Invalid, "The recording has no event %d: its last is %d.", event, index.LastEvent)
	}
	if err := l.use(ctx, replay.TargetAt(l.trace, current.Process, event)); err != nil {
		return err
	}
	var here replay.Position
	if err := l.arrive(ctx, func() (err error) {
		here, err = l.r.SeekEvent(event)
		return err
	}, nil); err != nil {
		return err
	}
	cause := why{reason: "end-stepping-range", text: fmt.Sprintf("Just after event %d.", here.Event)}
	if here.Event != event {
		cause.text += fmt.Sprintf(" This process cannot stop at event %d, and this is the nearest place where it can.", event)
	}
	return l.settle(ctx, cause)
}
