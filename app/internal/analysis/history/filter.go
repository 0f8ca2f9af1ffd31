package history

import (
	"encoding/hex"
	"regexp"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/gdb"
	"github.com/rrscope/rrscope/app/internal/timeline"
)

// gdbBatch is how many accesses gdb tests in one call.
const gdbBatch = 2000

var dollars = regexp.MustCompile(`\$(old|new|before|after|thread|thread_id)\b`)

// withoutDollars takes $new for new.
func withoutDollars(condition string) string { return dollars.ReplaceAllString(condition, "$1") }

// filter tests a condition on the old and new values and the thread.
type filter struct {
	subject    *subject
	text       string      // as gdb takes it
	compiled   *arithmetic // nil if only gdb can test it
	unreadable int
}

func newFilter(r *analysis.Probe, s *subject, expression, condition string) (*filter, error) {
	prepared, err := gdb.Run[struct {
		Text string
		Code []string
	}](r.Ctx, r.Scripts, "changes.prepare", map[string]string{"pinned": s.pinned, "expression": expression, "condition": condition})
	return &filter{subject: s, text: prepared.Text, compiled: parseArithmetic(prepared.Code)}, err
}

// before returns a stage that passes on the accesses for which the condition holds. It may hold some back until flush.
func (f *filter) before(r *analysis.Probe, bytes timeline.Range, next func(*access) error) (pass func(*access) error, flush func() error) {
	var (
		held    []access
		changes []change
	)
	thread := func(a *access) int { return max(r.Target.ThreadNumber(a.first.Tid), 1) }
	flush = func() error {
		results, err := f.ask(r, changes)
		for i := 0; i < len(results) && err == nil; i++ {
			err = f.decide(&held[i], results[i] != nil && *results[i], results[i] != nil, next)
		}
		held, changes = held[:0], changes[:0]
		return err
	}
	pass = func(a *access) error {
		if f.compiled != nil {
			result, ok := f.compiled.run([3]uint64{f.subject.number(a.before), f.subject.number(a.after), uint64(thread(a))})
			return f.decide(a, result != 0, ok, next)
		}
		before, after, err := valuesAround(r, f.subject, bytes, a)
		held, changes = append(held, *a), append(changes, change{hex.EncodeToString(before), hex.EncodeToString(after), thread(a)})
		if err != nil || (len(held) < gdbBatch && !f.subject.isWide()) {
			return err
		}
		return flush()
	}
	return pass, flush
}

func (f *filter) decide(a *access, holds, readable bool, next func(*access) error) error {
	if !readable {
		f.unreadable++
	} else if holds {
		return next(a)
	}
	return nil
}

type change struct {
	Old    string `json:"old"`
	New    string `json:"new"`
	Thread int    `json:"thread"`
}

// ask returns nil for a change at which the condition cannot be evaluated.
func (f *filter) ask(r *analysis.Probe, changes []change) ([]*bool, error) {
	if len(changes) == 0 {
		return nil, nil
	}
	return gdb.Run[[]*bool](r.Ctx, r.Scripts, "changes.test", struct {
		Pinned  string   `json:"pinned"`
		Text    string   `json:"text"`
		Changes []change `json:"changes"`
	}{f.subject.pinned, f.text, changes})
}
