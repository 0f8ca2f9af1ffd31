package inspect

import (
	"slices"

	"github.com/rrscope/rrscope/app/internal/analysis"
)

// tasksOf lists the threads and goroutines, each at its innermost line of the user's own.
func tasksOf(r *analysis.Probe) (tasks Tasks, err error) {
	threads, err := r.Threads(r.Ctx)
	if err != nil {
		return tasks, err
	}
	for _, thread := range threads {
		tasks.Threads = append(tasks.Threads, Task{
			ID: r.Target.ThreadNumber(thread.Tid), Place: thread.Frames.User().Place(), Detail: thread.Name, Ran: thread.Tid == r.Stop().Tid,
		})
	}
	slices.SortFunc(tasks.Threads, func(a, b Task) int { return a.ID - b.ID })
	if isGo, err := r.IsGo(r.Ctx); err != nil || !isGo {
		return tasks, err
	}
	census, err := r.Goroutines(r.Ctx, 0, maxGoroutines, false)
	for _, g := range census.Goroutines {
		task := Task{ID: g.ID, Place: g.User().Place(), Detail: g.State, Ran: g.Tid == r.Stop().Tid}
		if g.Reason != "" {
			task.Detail = g.Reason
		}
		tasks.Goroutines = append(tasks.Goroutines, task)
	}
	tasks.MoreGoroutines = census.Total - len(tasks.Goroutines)
	return tasks, err
}
