// Package kills sends SIGKILL to the real service while it works, and checks that nothing it acknowledged is lost.
package kills

import (
	"context"
	"errors"
	"flag"
	"math/rand/v2"
	"os/exec"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rrscope/rrscope/web/webtest"
)

var (
	count  = flag.Int("kills.count", 8, "how many times to kill the service")
	seed   = flag.Uint64("kills.seed", 1, "the seed of the work, its order and the instants")
	during = flag.String("kills.during", "", "a regular expression for the kinds of work to kill it in")
	within = flag.Duration("kills.within", 0, "stop killing after this long, even if short of the count")
)

// activity is work during which the service is killed.
type activity struct {
	name    string
	prepare func(*trial) error // may be nil
	work    func(*trial) error // it ends with the first call that the kill cuts off

	// span is the time within which a kill falls. It follows the length of the work, whatever the machine and its load.
	span       time.Duration
	kills, cut int // the others came straight after the last reply
}

func TestNothingAcknowledgedIsLostToSIGKILL(t *testing.T) {
	// Whatever outlives the service becomes this process's child, and so can be waited for.
	must(t, unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
	began := time.Now()
	r := newTrial(t, rand.New(rand.NewPCG(*seed, 0)))
	activities := []*activity{
		{name: "recording", work: (*trial).record},
		{name: "indexing", work: (*trial).index},
		{name: "the background pass", prepare: (*trial).beginPass, work: (*trial).awaitPass},
		{name: "queries", prepare: (*trial).warmQueries, work: (*trial).query},
		{name: "the start of a replay", work: (*trial).revive},
		{name: "motions and checkpoints", prepare: (*trial).revive, work: (*trial).move},
		{name: "notes", work: (*trial).write},
		{name: "uploads and deletes", work: (*trial).shelve},
	}
	wanted := regexp.MustCompile(*during)
	if activities = slices.DeleteFunc(activities, func(a *activity) bool { return !wanted.MatchString(a.name) }); len(activities) == 0 {
		t.Fatalf("no kind of work matches %q", *during)
	}
	r.restart() // so that the first spans are those of a service that has just started
	for _, a := range activities {
		r.prepare(a)
		began := time.Now()
		must(t, a.work(r))
		a.span = time.Since(began)
	}
	r.restart()

	instants := rand.New(rand.NewPCG(*seed, 1))
	for kill := 0; kill < *count && (*within == 0 || time.Since(began) < *within); kill++ {
		turn := kill % len(activities)
		if turn == 0 {
			instants.Shuffle(len(activities), func(i, j int) { activities[i], activities[j] = activities[j], activities[i] })
		}
		r.killDuring(activities[turn], instants.Float64())
		r.restart()
		if r.checkLatest(); t.Failed() {
			t.Fatalf("after kill %d, during %s", kill+1, activities[turn].name)
		} else if (kill+1)%50 == 0 {
			t.Logf("%d kills", kill+1)
		}
	}
	r.checkAll()
	for _, a := range activities {
		t.Logf("%s: %d kills, %d of them before the work's end, within %s", a.name, a.kills, a.cut, a.span.Round(time.Millisecond))
	}
	t.Log(r.summary())
}

func (r *trial) prepare(a *activity) {
	if a.prepare != nil {
		must(r.t, a.prepare(r))
	}
}

// killDuring kills the service at a fraction of the activity's span, or as soon as its work is done.
func (r *trial) killDuring(a *activity, fraction float64) {
	r.prepare(a)
	alive, killing := context.WithCancel(r.t.Context())
	r.alive = alive
	kill := sync.OnceFunc(func() {
		killing()
		r.service.Kill()
	})
	defer time.AfterFunc(time.Duration(fraction*float64(a.span)), kill).Stop()
	err := a.work(r)
	if _, refused := errors.AsType[webtest.ToolError](err); refused || (err != nil && alive.Err() == nil) {
		r.t.Fatalf("during %s: %v", a.name, err)
	}
	kill()
	r.alive = r.t.Context()
	// These steps settle where three kills of four come before the end.
	if a.kills++; err != nil {
		a.cut, a.span = a.cut+1, a.span*105/100
	} else {
		a.span = a.span * 86 / 100
	}
}

// restart checks that the service's processes end with it, and starts it again.
func (r *trial) restart() {
	r.service.Kill()
	for deadline := time.Now().Add(2 * time.Minute); ; {
		pid, err := unix.Wait4(-1, nil, unix.WNOHANG|unix.WALL, nil)
		if errors.Is(err, unix.ECHILD) {
			break
		} else if time.Now().After(deadline) {
			left, _ := exec.Command("sh", "-c", "ps -o pid,stat,wchan,args --ppid $PPID").CombinedOutput()
			r.t.Fatalf("processes outlived the service:\n%s", left)
		} else if pid <= 0 {
			time.Sleep(2 * time.Millisecond)
		}
	}
	r.service.Restart(r.t)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
