package routine

import (
	"maps"
	"slices"

	"github.com/rrscope/rrscope/app/internal/gdb"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/view"
)

const (
	maxArguments     = 10
	maxArgumentValue = 160
	maxResult        = 1000
)

// Seen is what gdb's observe script found at one look at a call.
type Seen struct {
	Args, Changed, Wrote, Watched map[string]string
	Hidden                        int // for the moment, so that it is in the function that was named
}

// Brief keeps so many values, each of so many bytes, and marks that there are more.
func Brief(values map[string]string, count, each int) (brief map[string]string) {
	for i, name := range slices.Sorted(maps.Keys(values)) {
		if i == 0 {
			brief = map[string]string{}
		} else if i == count {
			brief["..."] = "and others"
			break
		}
		brief[view.Shorten(name, each)] = view.Shorten(values[name], each)
	}
	return brief
}

// Arguments is Brief for a call's arguments.
func Arguments(values map[string]string) map[string]string {
	return Brief(values, maxArguments, maxArgumentValue)
}

// ArgumentsHere returns those of a function, real or inlined, that begins where the replay stands, and that moment.
func (l *Loader) ArgumentsHere(function string) (map[string]string, moment.Moment, error) {
	seen, err := gdb.Run[Seen](l.Ctx, l.Scripts, "observe.arguments", map[string]string{"function": function})
	if err != nil {
		return nil, moment.Moment{}, err
	}
	now, err := l.Now()
	now.Hidden = seen.Hidden
	return Arguments(seen.Args), now, err
}

// Result returns what the function with an entry is returning, or has just returned.
func (l *Loader) Result(entry, firstArgument uint64) (string, error) {
	value, err := l.ReturnValue(l.Ctx, entry, firstArgument)
	return view.Shorten(value, maxResult), err
}

// GoToStart goes to where a running call began. If that was before a fork, it goes to the start of the timeline and reports false.
func (l *Loader) GoToStart(f Frame) (start moment.Moment, whole bool, err error) {
	if start, err = l.Now(); err == nil {
		start, err = f.Start(l, start)
	}
	if whole = !start.IsZero(); err == nil && whole {
		err = l.Seek(start)
	} else if err == nil {
		err = l.Rewind()
	}
	if err == nil {
		start, err = l.Now()
	}
	return start, whole, err
}
