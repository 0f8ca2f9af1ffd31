package dashboard

import (
	"cmp"
	"fmt"

	"github.com/rrscope/rrscope/app/query"
)

// waiter is a thread or a goroutine of a hung process.
type waiter struct {
	Name, Activity string
	At             spot
}

// Waiting lists the goroutines of a hang, or else its threads. Each leads to its own stack.
func (i investigation) Waiting() (waiters []waiter) {
	failure := viewpoint{Viewpoint: query.Viewpoint{SessionID: i.Row.ID, Moment: i.Diagnosis.Moment}}
	for _, g := range i.Diagnosis.Goroutines {
		activity := listOf(cmp.Or(when(g.WaitsOn != "", "waits for "+g.WaitsOn), when(g.WaitReason != "", "waits in "+g.WaitReason), "is "+g.State),
			when(g.HeldBy != 0, fmt.Sprint("held by goroutine ", g.HeldBy)), when(g.Alike > 0, fmt.Sprintf("as do %d more", g.Alike)))
		waiters = append(waiters, waiter{fmt.Sprint("Goroutine ", g.GoroutineID), activity, spot{Site: g.Site, URL: failure.InGoroutine(g.GoroutineID)}})
	}
	if len(waiters) > 0 {
		return waiters
	}
	for _, t := range i.Diagnosis.Threads {
		waiters = append(waiters, waiter{fmt.Sprint("Thread ", t.ThreadID), t.Activity(), spot{Site: t.Site, URL: failure.InThread(t.ThreadID)}})
	}
	return waiters
}

// MoreWaiting is how many the diagnosis left out.
func (i investigation) MoreWaiting() int {
	return cmp.Or(i.Diagnosis.MoreGoroutines, i.Diagnosis.MoreThreads)
}

// OtherTests offers to diagnose each failed test but the session's own.
func (i investigation) OtherTests() (tests []suggestion) {
	for _, test := range i.Diagnosis.Tests {
		if i.replayable && test.Name != i.Diagnosis.Test {
			p := proposal{Tool: "diagnose", Why: test.Message, subject: test.Name, Arguments: objectOf(map[string]string{"trace": i.Diagnosis.Trace, "test": test.Name})}
			tests = append(tests, p.suggestion(viewpoint{}))
		}
	}
	return tests
}
