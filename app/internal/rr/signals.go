package rr

import (
	"context"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/rrtrace"
)

// gdb's numbers for Linux's signals up to 32.
var gdbSignals = [...]int{0, 1, 2, 3, 4, 5, 6, 10, 8, 9, 30, 11, 31, 13, 14, 15, 143, 20, 19, 17, 18, 21, 22, 16, 24, 25, 26, 27, 28, 23, 32, 12, 77}

const lastSignal = 64

// gdbSignal returns a signal as QPassSignals lists it.
func gdbSignal(linux int) string {
	number := linux + 12
	if linux < len(gdbSignals) {
		number = gdbSignals[linux]
	} else if linux == lastSignal {
		number = 78
	}
	return strconv.FormatInt(int64(number), 16)
}

// passAll lists every signal but the two by which rr reports its own stops.
var passAll = func() (list string) {
	const trap, kill = 5, 9
	for signal := 1; signal <= lastSignal; signal++ {
		if signal != trap && signal != kill {
			list += gdbSignal(signal) + ";"
		}
	}
	return list
}()

// passable returns the signals that rr may pass in a motion of the service's own.
func (e *engine) passable() string {
	if e.log == nil {
		return "" // going backwards, each needs standBeforeSignal
	}
	return passAll
}

// arrival is a signal that the target got.
type arrival struct {
	event  int64
	signal string
	in     moment.Moment // only its thread, ticks and pc
}

// arrivals returns the events at which a motion stops for a signal.
func (e *engine) arrivals(passing string) (events []int64, err error) {
	if passing == passAll {
		return nil, nil
	}
	if e.signals == nil {
		if e.signals, err = e.target.signals(); err != nil {
			return nil, err
		}
	}
	passed := strings.Split(passing, ";")
	for _, a := range e.signals {
		if !slices.Contains(passed, a.signal) {
			events = append(events, a.event)
		}
	}
	return events, nil
}

func (t Target) signals() ([]arrival, error) {
	signals := []arrival{}
	for frame, err := range t.Trace.Frames(context.Background(), t.Program().Event) {
		if err != nil {
			return nil, err
		} else if frame.Event > t.LastEvent() {
			break
		}
		if frame.Kind == rrtrace.Signal && t.ThreadNumber(frame.Tid) != 0 {
			signals = append(signals, arrival{frame.Event, gdbSignal(frame.Signal.Number), moment.Moment{Tid: frame.Tid, Ticks: frame.Ticks, PC: frame.Regs.PC}})
		}
	}
	return signals, nil
}

// nextArrival returns the first event, from one on, at which a motion stops for a signal.
func (e *engine) nextArrival(passing string, from int64) (int64, error) {
	events, err := e.arrivals(passing)
	if i, _ := slices.BinarySearch(events, from); i < len(events) {
		return events[i], err
	}
	return math.MaxInt64, err
}

// lastArrival returns the last such event before a position, or 0. It passes a signal that has just come there.
func (e *engine) lastArrival(passing string, here Position) (int64, error) {
	events, err := e.arrivals(passing)
	upTo := here.Event
	at := moment.Moment{Tid: here.Tid, Ticks: here.Ticks, PC: here.PC}
	if !here.End && slices.ContainsFunc(e.signals, func(a arrival) bool { return a.event == here.Event && a.in == at }) {
		upTo--
	}
	if i, _ := slices.BinarySearch(events, upTo+1); i > 0 {
		return events[i-1], err
	}
	return 0, err
}
