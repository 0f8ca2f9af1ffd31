package traces

import (
	"github.com/dustin/go-humanize"

	"github.com/rrscope/rrscope/app/fault"
)

// allowance is how large one new trace may grow, and the error when it grows past that.
type allowance struct {
	bytes    int64
	exceeded error
}

func (a allowance) check(size int64) error {
	if size > a.bytes {
		return a.exceeded
	}
	return nil
}

// room returns the allowance for a new trace, or an error if there is none.
func (l *Library) room() (allowance, error) {
	room := l.roomBeside(l.DiskUse())
	return room, room.check(1)
}

func (l *Library) roomBeside(used int64) allowance {
	if left := l.cfg.MaxDataBytes - used; left < l.cfg.MaxTraceBytes {
		return allowance{left, fault.New(fault.Limit, "The traces would take more than their limit of %s together.", humanize.IBytes(uint64(l.cfg.MaxDataBytes))).
			Then("Remove some with trace_delete. The operator can raise RRSCOPE_MAX_DATA_SIZE.")}
	}
	return allowance{l.cfg.MaxTraceBytes, fault.New(fault.Limit, "The trace is larger than the limit of %s, so it was not kept.", humanize.IBytes(uint64(l.cfg.MaxTraceBytes))).
		Then("Record a shorter run. The operator can raise RRSCOPE_MAX_TRACE_SIZE.")}
}
