package races

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/traces"
	"github.com/rrscope/rrscope/app/view"
)

const (
	// maxDescribed bounds the conflicts that are visited. Each takes two or three seeks.
	maxDescribed = 100
	outerFrames  = 5 // from the user's own outwards
	innerFrames  = 2
	stackBudget  = 1500
	maxLocks     = 8
	maxValue     = 100
)

var actionNames = [...]string{reads: "read", writes: "write", updates: "write", frees: "free"}

// lockMember is the inside of a lock, which gdb may name in place of the lock.
var lockMember = regexp.MustCompile(`\.(__data|__size|__align|_M_mutex|_M_impl|inner\.futex)\b.*`)

var abiTag = regexp.MustCompile(`\[abi:\w+\]`)

// found is a race, with the facts that only its wording and its rank need.
type found struct {
	Race
	Memory       timeline.Range
	Instructions []uint64 // of the user's
	Indivisible  bool     // each write is one instruction with its read
}

// line stands for a line of source or, without debug info, for an instruction.
type line struct {
	file   string
	number int
	pc     uint64
}

func lineOf(file string, number int, s *site) line {
	if file == "" {
		return line{pc: s.code()}
	}
	return line{file: file, number: number}
}

// pairs finds the race of two lines, in either order.
type pairs map[[2]line]*found

func (p pairs) find(a, b line) *found { return cmp.Or(p[[2]line{a, b}], p[[2]line{b, a}]) }

// describeAll makes one race of the conflicts of each pair of lines. If it fails or
// is interrupted, the rest get only the places that the search learnt. It reports whether some were left out.
func (r *reader) describeAll(conflicts []*conflict) (races []*found, cut bool, err error) {
	byCode, byUser, visited := pairs{}, pairs{}, 0
	for _, c := range conflicts {
		a, b := r.codeLine(c.first.site), r.codeLine(c.second.site)
		race := byCode.find(a, b)
		if race == nil {
			if visited++; visited > maxDescribed {
				return races, true, err
			}
			race = r.outline(c)
			if err == nil {
				err = r.describe(race, c)
			}
			first := lineOf(string(race.First.File), int(race.First.Line), c.first.site)
			second := lineOf(string(race.Second.File), int(race.Second.Line), c.second.site)
			if same := byUser.find(first, second); same != nil {
				race = same
			} else {
				races, byUser[[2]line{first, second}] = append(races, race), race
			}
			byCode[[2]line{a, b}] = race
		}
		race.LostUpdates += c.lost
		for _, s := range [...]*site{c.first.site, c.second.site} {
			if s.caller == 0 && (s.kind == own || r.program.isGo) && !slices.Contains(race.Instructions, s.pc) {
				race.Instructions = append(race.Instructions, s.pc)
			}
		}
	}
	return races, false, err
}

func (r *reader) codeLine(s *site) line { return lineOf(r.places[s].File, r.places[s].Line, s) }

// outline is what can be said of a conflict without the replay.
func (r *reader) outline(c *conflict) *found {
	access := func(u use) Access {
		return Access{
			Action: actionNames[u.action], ThreadID: r.Target.ThreadNumber(int(u.tid)),
			Site: r.Sources.Site(r.places[u.site].Place()), Locks: []string{},
		}
	}
	race := &found{Memory: c.memory, Indivisible: c.first.action == updates && c.second.action == updates}
	race.Race = Race{Address: view.Hex(c.memory.Start), Size: int(c.memory.End - c.memory.Start), First: access(c.first), Second: access(c.second), Lost: c.lost > 0}
	if race.Lost {
		race.StaleRead = new(access(c.stale))
	}
	return race
}

// visit is one access of a race that is being described.
type visit struct {
	use
	access *Access
	raw    []byte // what it read or wrote
}

func (r *reader) describe(race *found, c *conflict) error {
	visits := []*visit{{use: c.first, access: &race.First}, {use: c.second, access: &race.Second}}
	if race.Lost {
		visits = slices.Insert(visits, 0, &visit{use: c.stale, access: race.StaleRead})
	}
	var pinned string
	var aims []string
	for _, v := range visits {
		user, err := r.arrive(v)
		if err == nil && pinned == "" {
			pinned, err = r.nameVariable(race, user)
		}
		if err != nil {
			return err
		}
		aim, err := r.aimAt(v.site)
		if aim != "" && !slices.Contains(aims, aim) {
			aims = append(aims, aim)
		}
		if err := cmp.Or(err, r.readValue(v, c.memory)); err != nil {
			return err
		}
	}
	race.Aim = strings.Join(aims, ",")
	err := r.showValues(visits, pinned)
	for i := 0; i < len(visits) && err == nil; i++ {
		err = r.addRustLocks(visits[i])
	}
	return err
}

// arrive goes to an access, describes it, and returns the user's frame.
func (r *reader) arrive(v *visit) (user replay.Frame, err error) {
	if err := r.goTo(v.use); err != nil {
		return user, err
	}
	site, via, frames, err := r.Where()
	if err != nil {
		return user, err
	}
	user = frames.User()
	stack, _, err := r.Stack(r.Ctx, 0, user.Level+outerFrames, false)
	if err != nil {
		return user, err
	}
	for len(stack) > user.Level+1 && stack[len(stack)-1].File == "" { // how threads start says nothing
		stack = stack[:len(stack)-1]
	}
	if user.Level > innerFrames+1 {
		stack = slices.Delete(stack, innerFrames, user.Level-1)
	}
	here, err := r.Now()
	a := v.access
	a.Site, a.Via, a.FrameNum, a.Moment, a.Stack = site, via, user.Level, here.String(), view.Fit(analysis.StackOf(stack), stackBudget)
	if err == nil && r.program.isGo {
		a.GoroutineID, err = r.Goroutine(r.Ctx)
	}
	for held := v.locks; held != nil && err == nil && len(a.Locks) < maxLocks; held = held.outer {
		var name string
		name, err = r.LockName(r.Ctx, held.lock)
		if name = lockLabel(name, held.lock); held.reading {
			name += " (for reading)"
		}
		if !slices.Contains(a.Locks, name) {
			a.Locks = slices.Insert(a.Locks, 0, name)
		}
	}
	return user, err
}

// nameVariable names the race's memory, if it has no name yet. It returns an expression with its type if that is known.
func (r *reader) nameVariable(race *found, user replay.Frame) (pinned string, err error) {
	mentioned, err := r.Mentions(user)
	if err != nil {
		return "", err
	}
	var best *analysis.Mention
	for i, m := range mentioned {
		if holds := m.Address <= race.Memory.Start && race.Memory.End <= m.Address+uint64(m.Size); holds && (best == nil || m.Size <= best.Size) {
			best = &mentioned[i]
		} else if m.Pointer && m.Number == race.Memory.Start && m.Dereferenced() && !strings.HasPrefix(m.After, "->") && best == nil {
			best = &analysis.Mention{Expression: "*" + m.Expression, Value: replay.Value{Size: math.MaxInt}}
		}
	}
	name, err := r.NameOf(r.Ctx, race.Memory.Start, race.Size)
	if best != nil && (name == "" || (best.Size == race.Size && !strings.Contains(best.Expression, "["))) {
		name = best.Expression
	} else if name == "" && err == nil {
		name, err = r.LockName(r.Ctx, race.Memory.Start) // it follows smart pointers
	}
	if err != nil || name == "" {
		return "", err
	}
	shown := view.Shorten(abiTag.ReplaceAllString(name, ""), 2*maxValue)
	race.Variable = cmp.Or(race.Variable, shown)
	values, err := r.LocateEach(r.Ctx, []string{name})
	if err != nil || values[0] == nil || values[0].Address != race.Memory.Start || values[0].Size != race.Size || !values[0].Scalar {
		return "", err
	}
	race.Variable = shown
	pinned, err = r.Pin(r.Ctx, name)
	return pinned, unlessInvalid(err)
}

// unlessInvalid drops gdb's refusal of an expression.
func unlessInvalid(err error) error {
	if known, ok := errors.AsType[*fault.Error](err); ok && known.Code == fault.Invalid {
		return nil
	}
	return err
}

func (r *reader) aimAt(s *site) (string, error) {
	address := cmp.Or(s.caller, s.pc)
	m := r.program.moduleAt(address)
	if m.name == "" {
		return "", nil
	}
	code, err := r.Word(address)
	return traces.AimAt(address-m.Start+m.offset, code), err
}

// readValue must be called at the access, and moves past it.
func (r *reader) readValue(v *visit, memory timeline.Range) (err error) {
	if v.site.caller != 0 {
		return nil
	}
	if v.action != reads {
		if in, err := r.InstructionAt(v.site.pc); err != nil || strings.HasPrefix(in.Text, "rep") {
			return err
		}
		if _, err := r.Step(replay.Forward, nil); err != nil {
			return err
		}
	}
	v.raw, err = r.Read(memory.Start, int(memory.End-memory.Start))
	return err
}

func (r *reader) showValues(visits []*visit, pinned string) error {
	for _, v := range visits {
		if len(v.raw) == 0 {
			continue
		}
		number := analysis.LittleEndian(v.raw)
		if v.access.Value = view.Hex(number); number < 1<<16 { // too small for a pointer or a float
			v.access.Value = fmt.Sprint(number)
		}
		if pinned == "" {
			continue
		}
		texts, err := r.Format(r.Ctx, pinned, v.raw)
		if err == nil {
			v.access.Value = view.Shorten(texts[0], maxValue)
		} else if err := unlessInvalid(err); err != nil {
			return err
		}
	}
	return nil
}
