package host

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rrscope/rrscope/app/config"
	"github.com/rrscope/rrscope/app/sandbox"
)

// Check is one thing that Doctor tried.
type Check struct {
	Name     string `json:"name"`
	OK       bool   `json:"ok"`
	Optional bool   `json:"optional"` // the service works even if it failed
	Detail   string `json:"detail"`
	Fix      string `json:"fix,omitempty"`
}

// Report is what Doctor found.
type Report struct {
	Checks []Check `json:"checks"`
}

// OK reports whether the service can work.
func (r Report) OK() bool {
	return !slices.ContainsFunc(r.Checks, func(c Check) bool { return !c.OK && !c.Optional })
}

func (r *Report) add(name string, optional bool, err error, detail string) (ok bool) {
	check := Check{Name: name, OK: err == nil, Optional: optional, Detail: detail}
	if err != nil {
		failure := asFault(err)
		check.Detail, check.Fix = failure.Cause, failure.Next
	}
	r.Checks = append(r.Checks, check)
	return check.OK
}

func (r *Report) addCounter(ctx context.Context, h *Host, box *sandbox.Sandbox, counter Counter, optional bool) (ok bool) {
	found, err := h.tryReliably(ctx, box, counter)
	detail := append([]string{"A program was recorded and replayed."}, found.warnings...)
	if found.bufferFailed {
		detail = append(detail, withoutBuffer.Error())
	}
	return r.add(string(counter)+" counter", optional, err, strings.Join(detail, " "))
}

// Doctor tries, for real, everything that the service needs from the machine.
// It stops at a failure that would make the later checks fail too.
func Doctor(ctx context.Context, cfg config.Config) (report Report) {
	room, err := writableRoom(cfg)
	if !report.add("data directory", false, err, cfg.Data+" can be written.") {
		return report
	}
	report.add("room for traces", false, room.Problem(), room.String())
	box, err := sandbox.New(cfg)
	if err == nil {
		_, err = run(ctx, box, "Starting the sandbox", "true")
	}
	if !report.add("sandbox", false, err, fmt.Sprintf("Programs run confined to %s.", cfg.Workspace)) {
		return report
	}
	h := newHost(cfg)
	err = h.findGDB(ctx, box)
	report.add("gdb", false, err, "Version "+h.GDBVersion+".")
	if err = h.findRR(ctx, box); !report.add("rr", false, err, "Version "+h.RRVersion+".") {
		return report
	}
	forced := Counter(strings.ToLower(strings.TrimSpace(cfg.Counter)))
	hardware := report.addCounter(ctx, h, box, Hardware, forced != Hardware)
	softwareUnused := forced == Hardware || (hardware && forced != Software)
	report.addCounter(ctx, h, box, Software, softwareUnused)
	report.add("CPUs", true, nil, describeCPUs())
	return report
}

func writableRoom(cfg config.Config) (room Room, err error) {
	if err = os.MkdirAll(cfg.Data, 0o700); err == nil {
		err = unix.Access(cfg.Data, unix.W_OK)
	}
	if err == nil {
		room, err = MeasureRoom(cfg)
	}
	if err != nil {
		return room, unavailable(fmt.Sprintf("%s cannot be written: %v.", filepath.Clean(cfg.Data), err), "Set RRSCOPE_DATA to a writable folder.")
	}
	return room, nil
}

func describeCPUs() string {
	usable := fmt.Sprintf("Recordings may use CPUs %v. ", AllowedCPUs())
	if CanFaultCPUID() {
		return usable + "CPUID faulting is available, so traces from similar CPUs can replay here."
	}
	return usable + "There is no CPUID faulting, so a trace replays only on the CPU model and number that recorded it."
}
