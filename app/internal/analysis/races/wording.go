package races

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/roots"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/traces"
	"github.com/rrscope/rrscope/app/view"
)

const (
	attempts   = 10
	aimedMarks = 8
	mostListed = 10 // of libraries or processes in a sentence
)

func (f finding) reply(target replay.Target, others []int, sessionID string, page view.Page) (reply Races, err error) {
	all := make([]Race, len(f.Races))
	for i, race := range f.Races {
		all[i] = race.Race
		all[i].Summary = race.sentence()
	}
	reply = Races{
		SessionID: sessionID, Trace: target.Trace.Name, Pid: target.Process.Pid, Total: len(all), Summary: f.summary(all), NotChecked: f.gaps(others),
		Complete: !f.Interrupted && !f.TooMuchMemory && !f.TooManyThreads && !f.TooManyRaces,
	}
	reply.Next = f.next(target, others, sessionID)
	rest, _ := view.Marshal(reply) // only strings and numbers
	reply.Races, reply.More, err = analysis.PageBeside(all, page, string(rest))
	return reply, err
}

func (f finding) summary(all []Race) string {
	what := "data race"
	if f.IsGo {
		what = "lost update"
	}
	switch {
	case f.Threads == 1:
		return "The process has only one thread, so it has no data race."
	case len(all) == 0 && f.Interrupted:
		return fmt.Sprintf("It was interrupted before it had found a %s.", what)
	case len(all) == 0 && f.IsGo:
		return "No goroutine lost an update in this run."
	case len(all) == 0:
		return fmt.Sprintf("No data race was found among the %d threads of this run.", f.Threads)
	case len(all) == 1:
		return all[0].Summary
	}
	return fmt.Sprintf("%d pairs of lines race. The first: %s", len(all), all[0].Summary)
}

// Who names the thread or goroutine in a sentence.
func (a Access) Who() string {
	if a.GoroutineID != 0 {
		return fmt.Sprint("goroutine ", a.GoroutineID)
	}
	return fmt.Sprint("thread ", a.ThreadID)
}

func (a Access) where() string {
	text := "in " + a.Place.String()
	if a.File != "" {
		text = fmt.Sprintf("at %s:%d", path.Base(string(a.File)), a.Line)
	}
	if len(a.Locks) > 0 {
		text += ", holding " + strings.Join(a.Locks, " and ")
	}
	return text
}

// did is a clause such as "thread 2 wrote it at a.c:3".
func (a Access) did(object string) string {
	verb := map[string]string{"read": "read", "write": "wrote", "free": "freed"}[a.Action]
	return fmt.Sprintf("%s %s %s %s", a.Who(), verb, object, a.where())
}

func (race *found) sentence() (text string) {
	name := "the memory at " + race.Address
	if race.Variable != "" {
		name = "`" + race.Variable + "`"
	}
	first, second := race.First, race.Second
	if stale := race.StaleRead; stale != nil {
		text = fmt.Sprintf("An update of %s was lost: %s; %s; and %s then wrote %s over that %s.", name,
			stale.did(cmp.Or(stale.Value, "it")), first.did(cmp.Or(first.Value, "it")), second.Who(), cmp.Or(second.Value, "its own value"), second.where())
		if race.LostUpdates > 1 {
			text += fmt.Sprintf(" That happened %d times.", race.LostUpdates)
		}
	} else {
		text = fmt.Sprintf("Nothing orders two uses of %s: %s; and %s.", name, first.did("it"), second.did("it"))
	}
	if race.Indivisible {
		text += " Each reads and writes in one instruction, which loses updates between cores but never in a recording. Built with -O0, it can."
	}
	if race.FailureDepends {
		text += " The failure's bad value came from it."
	}
	return text
}

func (f finding) gaps(others []int) (gaps []string) {
	add := func(applies bool, gap string) {
		if applies {
			gaps = append(gaps, gap)
		}
	}
	threaded := f.Threads > 1
	add(f.Interrupted, "The rest of the run, because of the interrupt. Some races may lack their moments and stacks.")
	add(f.TooMuchMemory, fmt.Sprintf("Shared memory past the first %d MiB.", maxLines*lineSize>>20))
	add(f.TooManyThreads, fmt.Sprintf("The run from where more than %d threads had not been joined.", maxSlots))
	add(f.TooManyRaces, fmt.Sprintf("Races past the first %d pairs of places. Mend these and ask again.", maxDescribed))
	add(threaded && f.IsGo, "In Go, only updates that were really lost in this run are found, and not those in maps or inside the runtime. go test -race finds the other races.")
	add(threaded && f.IsGo && len(f.Races) == 0, "An increment that was optimised to one instruction loses nothing in a recording. Built with -gcflags='-N -l', it can.")
	add(threaded && !f.IsGo, "Code that this run did not reach, and races that its locks or atomics happened to order: a recording with chaos may show those. Relaxed atomics count as ordering.")
	add(f.IsRust, "Of Rust's own locks, only a Mutex whose guard is in a variable is listed in locks. All of them order accesses.")
	add(threaded && !f.IsGo && f.NoDebugInfo, "The program has no debug info, so an atomic load or store may be reported as a race. Build it with -g.")
	add(f.NoSource, "Some C or C++ source is missing, so an atomic load or store of a variable that is not _Atomic may be reported as a race.")
	add(len(f.Libraries) > 0, "Races wholly inside code without debug info: "+view.Shorten(strings.Join(f.Libraries[:min(len(f.Libraries), mostListed)], ", "), 500)+".")
	add(len(others) > 0, "The other processes that have threads. Pass pid for one: "+strings.Trim(fmt.Sprint(others[:min(len(others), mostListed)]), "[]")+".")
	return gaps
}

func (f finding) next(target replay.Target, others []int, sessionID string) *view.Call {
	facts := target.Trace.Facts
	mayStrike := facts.Typed != nil && (facts.Failed == nil || !*facts.Failed)
	switch aim := f.aim(); {
	case f.Interrupted:
		return nil
	case len(f.Races) == 0 && f.Otherwise != nil && sessionID != "":
		call := view.Call{Tool: "value_origin", Arguments: *f.Otherwise, Why: "No race explains the failure. To find where its bad value came from."}
		call.Arguments.SessionID = sessionID
		return &call
	case len(f.Races) == 0 && len(others) > 0:
		return &view.Call{Tool: "races", Arguments: view.Arguments{Trace: target.Trace.Name, Pid: others[0]}, Why: "To check another process that has threads."}
	case len(f.Races) == 0 && f.IsGo && mayStrike && !facts.Typed.Shaken:
		return again(facts, view.Arguments{Chaos: true}, "To record a run in which goroutines are preempted at random, so that an update can be lost.")
	case aim != "" && mayStrike && !facts.Typed.Aimed:
		return again(facts, view.Arguments{Aim: aim}, "To record a run in which the race strikes, and see whether that makes it fail.")
	case len(f.Races) > 0 && sessionID != "":
		return &view.Call{
			Tool: "goto", Arguments: view.Arguments{SessionID: sessionID, Moment: f.Races[0].First.Moment},
			Why: "To see the first access of the first race. The fix is to order the two, with one lock or an atomic.",
		}
	}
	return nil
}

// aim is for the first few races at once, since any of them may be the one that does harm.
func (f finding) aim() string {
	var marks []string
	for _, race := range f.Races {
		if race.Aim == "" || race.Indivisible || len(marks) >= aimedMarks {
			continue
		}
		for mark := range strings.SplitSeq(race.Aim, ",") {
			if !slices.Contains(marks, mark) {
				marks = append(marks, mark)
			}
		}
	}
	return strings.Join(marks, ",")
}

// again repeats a trace's command until it fails.
func again(facts traces.Facts, arguments view.Arguments, why string) *view.Call {
	arguments.Command, arguments.Cwd, arguments.UntilFailure = facts.Typed.Command, facts.Typed.Cwd, attempts
	if facts.Environment != roots.HostName {
		arguments.Environment = facts.Environment
	}
	if facts.Typed.HasMore {
		why += " Add the env, stdin and terminal that you gave before."
	}
	return &view.Call{Tool: "record", Arguments: arguments, Why: why}
}
