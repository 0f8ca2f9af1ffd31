package rrtrace

import (
	"iter"
	"syscall"
)

// TaskKind says what happened to a thread.
type TaskKind int

// The kinds of task event, in rr's order.
const (
	TaskClone TaskKind = iota
	TaskExec
	TaskExit
	TaskDetach
)

// TaskEvent is the creation, exec or end of a thread.
type TaskEvent struct {
	Event int64
	Tid   int
	Kind  TaskKind

	ParentTid  int // TaskClone
	CloneFlags int

	File    string // TaskExec: as passed to execve
	Args    []string
	ExeBase uint64 // the start of the mapping that holds the program's entry point

	Status syscall.WaitStatus // TaskExit
}

// Tasks yields the task events of the trace in dir, in order.
func Tasks(dir string) iter.Seq2[TaskEvent, error] {
	return records(dir, "tasks", func(_ int64, r record) TaskEvent {
		task := TaskEvent{Event: r.int64(0), Tid: r.int32(8), Kind: TaskKind(r.enum(24))}
		switch task.Kind {
		case TaskClone:
			task.ParentTid, task.CloneFlags = r.int32(12), r.int32(16)
		case TaskExec:
			task.File, task.Args, task.ExeBase = string(r.pointer(0).data()), r.pointer(1).strings(), r.uint64(16)
		case TaskExit:
			task.Status = syscall.WaitStatus(r.int32(12))
		}
		return task
	})
}
