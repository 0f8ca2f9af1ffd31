package traces

import (
	"slices"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/rrtrace"
)

const (
	cachedConditions = 10_000
	// quickEvents is the size of the largest events file that is read only to mark its trace in a list.
	quickEvents = 256 << 10
)

// Condition is what a list can say of a trace beyond its entry.
type Condition struct {
	Failed, Passed bool   // neither, if only reading a long trace would tell
	Problem        string // why its files cannot be replayed
}

// inspection names the state of a trace's files at one time.
type inspection struct {
	path  string
	stamp stamp
	size  int64
}

// Condition checks a listed trace's files, once for as long as they stay the same.
func (l *Library) Condition(entry Entry) Condition {
	if entry.State != Complete {
		return Condition{}
	}
	key := inspection{entry.Path, stampOf(entry.Path), entry.Size}
	condition, known := l.conditions.Get(key)
	if !known {
		condition = l.examine(entry)
		l.conditions.Add(key, condition)
	}
	if t, opened := l.cache.Peek(entry.Path); opened && t.stamp == key.stamp && condition.Problem == "" {
		if damage := t.damage.Load(); damage != nil { // deep in a long trace, where only its use has met it
			condition.Problem = damage.Error()
		}
	}
	return condition
}

// examine loads a trace for itself, so that a long list does not push those in use out of the cache.
func (l *Library) examine(entry Entry) Condition {
	t, err := l.load(entry.Name, entry.Path)
	if err == nil {
		err = t.checkFiles()
	}
	if err != nil {
		return Condition{Problem: err.Error()}
	}
	failed := t.Facts.Failed
	if failed == nil && t.stamp[1+slices.Index(rrtrace.Streams, "events")].size <= quickEvents {
		index, err := t.Index()
		if err != nil {
			return Condition{Problem: err.Error()}
		}
		// Without the output, a failure that left the exit statuses alone would go unseen.
		if found := t.FailedProcess(index) != nil || (t.TimedOut && !t.Facts.Interrupted); found || t.keptOutput() {
			failed = &found
		}
	}
	return Condition{Failed: failed != nil && *failed, Passed: failed != nil && !*failed}
}

// FindByID returns any trace with the id, such as one that was downloaded and uploaded under another name.
func (l *Library) FindByID(id string) (*Trace, error) {
	for _, entry := range l.scan() {
		if entry.State != Complete || l.idOf(entry) != id {
			continue
		}
		if t, err := l.Find(entry.Path); err == nil && t.ID == id {
			return t, nil
		}
	}
	return nil, fault.New(fault.NotFound, "No trace has the id %s.", id)
}

func (l *Library) idOf(entry Entry) string {
	key := creation{entry.Path, entry.CreatedAt.UnixNano()}
	id, known := l.ids.Get(key)
	if !known {
		header, _ := rrtrace.ReadHeader(entry.Path) // a damaged trace has no id
		id = header.Digest
		l.ids.Add(key, id)
	}
	return id
}

// creation tells a trace from others that have had its name.
type creation struct {
	path string
	at   int64
}
