package traces

import (
	"context"
	"errors"
	"iter"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/verdict"
	"github.com/rrscope/rrscope/app/rrtrace"
)

// An index lives in the service's memory, and an uploaded trace could claim any number of processes.
const maxIndexBytes = 128 << 20

var errNoProgram = errors.New("it does not start with a program")

// step is a frame with the task events that belong to it.
type step struct {
	rrtrace.Frame
	tasks []rrtrace.TaskEvent // valid until the next step
}

// steps merges the frames with the task events.
func (t *Trace) steps(ctx context.Context) iter.Seq2[step, error] {
	return func(yield func(step, error) bool) {
		const maxTasksPerFrame = 1024
		next, stop := iter.Pull2(rrtrace.Tasks(t.Path))
		defer stop()
		task, taskErr, more := next()
		var due []rrtrace.TaskEvent
		for frame, err := range t.Frames(ctx, 1) {
			for due = due[:0]; more && taskErr == nil && task.Event <= frame.Event && len(due) < maxTasksPerFrame; task, taskErr, more = next() {
				due = append(due, task)
			}
			if err == nil && taskErr != nil {
				err = t.unreadable(taskErr)
			}
			if !yield(step{frame, due}, err) || err != nil {
				return
			}
		}
		// A trace that rr abandoned on a failed assertion may stop in the middle of an event.
		if more && t.Header.OK {
			yield(step{}, t.unreadable(errors.New("its events file is truncated")))
		}
	}
}

// task is what the indexer knows of the latest thread to have an id.
type task struct {
	process    *Process
	thread     int // in process.Threads
	lastSignal *Signal
}

type indexer struct {
	Index
	tasks map[int]*task
	live  map[*Process]int // threads
	execs map[execKey]imageRef
	forks map[*Process]imageRef // what each copied
	bytes int
}

// execKey finds the mapping of a program's code among those of its exec.
type execKey struct {
	event int64
	base  uint64
}

type imageRef struct {
	process *Process
	image   int
}

func (t *Trace) buildIndex() (*Index, error) {
	b := indexer{tasks: map[int]*task{}, live: map[*Process]int{}, execs: map[execKey]imageRef{}, forks: map[*Process]imageRef{}}
	var started time.Duration
	for step, err := range t.steps(t.library.closed) {
		if err != nil {
			return nil, err
		}
		for _, event := range step.tasks {
			b.addTask(event)
		}
		if b.bytes > maxIndexBytes {
			return nil, fault.New(fault.Limit, "Trace %q has too many processes to index.", t.Name).Then("Record a smaller part of the work.")
		}
		if step.Event == 1 {
			started = step.Time
		}
		b.LastEvent, b.Duration = step.Event, max(0, step.Time-started)
		b.addFrame(step.Frame)
	}
	if len(b.Processes) == 0 {
		return nil, t.unreadable(errNoProgram)
	}
	if err := b.findPrograms(t.Path); err != nil {
		return nil, t.unreadable(err)
	}
	index := b.Index
	index.verdict = &atomic.Pointer[verdict.Verdict]{}
	return &index, nil
}

func (b *indexer) addTask(event rrtrace.TaskEvent) {
	b.bytes += 256 + len(event.File)
	for _, arg := range event.Args {
		b.bytes += 16 + len(arg)
	}
	if event.Kind == rrtrace.TaskExec && len(b.Processes) == 0 {
		b.addProcess(event, 0)
	}
	// An id stays in tasks after its exit: when a thread other than the leader
	// execs, rr reports the exec under the id that has just gone.
	self, parent := b.tasks[event.Tid], b.tasks[event.ParentTid]
	switch {
	case event.Kind == rrtrace.TaskClone && parent != nil && event.CloneFlags&syscall.CLONE_THREAD != 0:
		b.addThread(parent.process, event)
	case event.Kind == rrtrace.TaskClone && parent != nil:
		source := imageRef{parent.process, len(parent.process.Images) - 1}
		child := b.addProcess(event, parent.process.Pid)
		child.Images, b.forks[child] = []Image{{Forked: true}}, source
		child.mergedOutput = parent.process.mergedOutput
	case event.Kind == rrtrace.TaskExec && self != nil:
		b.execs[execKey{event.Event, event.ExeBase}] = imageRef{self.process, len(self.process.Images)}
		self.process.Images = append(self.process.Images, Image{Event: event.Event, Exe: event.File, Args: event.Args})
	case event.Kind == rrtrace.TaskExit && self != nil:
		if b.live[self.process]--; b.live[self.process] == 0 {
			self.process.Exit = exitOf(event.Status)
		}
	}
}

func exitOf(status syscall.WaitStatus) *Exit {
	if status.Signaled() {
		return &Exit{Signal: int(status.Signal())}
	}
	return &Exit{Code: status.ExitStatus()}
}

func (b *indexer) addProcess(event rrtrace.TaskEvent, ppid int) *Process {
	process := &Process{Pid: event.Tid, Ppid: ppid, Start: event.Event, End: event.Event}
	b.Processes = append(b.Processes, process)
	b.addThread(process, event)
	return process
}

func (b *indexer) addThread(process *Process, event rrtrace.TaskEvent) {
	b.tasks[event.Tid] = &task{process: process, thread: len(process.Threads)}
	process.Threads = append(process.Threads, Thread{Tid: event.Tid, Start: event.Event, End: event.Event})
	b.live[process]++
}

func (b *indexer) addFrame(frame rrtrace.Frame) {
	self := b.tasks[frame.Tid]
	if self == nil {
		return // rr's own start-up, before the first exec
	}
	self.process.End, self.process.Threads[self.thread].End = frame.Event, frame.Event
	switch info := frame.Signal; {
	case frame.Kind == rrtrace.Signal:
		self.lastSignal = &Signal{frame.Event, frame.Tid, info.Number, info.Code, info.Address, info.SenderPid}
	case frame.Kind == rrtrace.SignalDelivery && info.Fatal && self.process.Fatal == nil:
		self.process.Fatal = self.lastSignal
	case frame.Kind == rrtrace.Syscall && frame.X8664:
		b.addSyscall(frame, self.process)
	}
}

func (b *indexer) addSyscall(frame rrtrace.Frame, p *Process) {
	switch args := frame.Regs.Args; {
	case frame.Syscall == syscall.SYS_EXIT_GROUP && p.ExitCall == nil:
		p.ExitCall = &ExitCall{frame.Event, frame.Tid, frame.Regs.PC}
	case frame.State != rrtrace.Exiting:
	case frame.Syscall == syscall.SYS_DUP2 || frame.Syscall == syscall.SYS_DUP3:
		p.mergedOutput = p.mergedOutput || (int32(args[0]) == 1 && int32(args[1]) == 2)
	default:
		b.noteRefusal(frame, p)
	}
}

// findPrograms fills in each image's file, and then gives each fork its parent's image.
func (b *indexer) findPrograms(dir string) error {
	for mapping, err := range rrtrace.Mappings(dir) {
		if err != nil {
			return err
		}
		if ref, ok := b.execs[execKey{mapping.Event, mapping.Start}]; ok {
			image := &ref.process.Images[ref.image]
			image.Exe, image.ExeFile = mapping.Path, sandboxPath(mapping.File)
		}
	}
	for _, process := range b.Processes {
		if first := &process.Images[0]; first.Forked {
			source := b.forks[process]
			*first = source.process.Images[source.image]
			first.Event, first.Forked = process.Start, true
		}
	}
	return nil
}

// sandboxPath is where a replay finds a mapping's file.
func sandboxPath(file string) string {
	if file == "" || filepath.IsAbs(file) {
		return file
	}
	return filepath.Join(MountPoint, file)
}
