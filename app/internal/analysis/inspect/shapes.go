package inspect

import (
	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/view"
)

// Viewpoint is one frame at one moment.
type Viewpoint struct {
	SessionID   string `json:"session_id"`
	Moment      string `json:"moment"`
	ThreadID    int    `json:"thread_id,omitempty"`    // 0 for the moment's own
	GoroutineID int    `json:"goroutine_id,omitempty"` // shown in place of a thread
	FrameNum    *int   `json:"frame_num,omitempty"`    // nil for the innermost of the user's own code
}

// Sight is what can be seen from a viewpoint.
type Sight struct {
	Frame
	Tasks
}

// Frame is one frame, and the page of its stack that holds it.
type Frame struct {
	Moment                     string // in full
	Pid, ThreadID, GoroutineID int
	FrameNum                   int
	view.Place
	User       bool
	Program    string // or the library that has the code
	Stack      []analysis.StackFrame
	MoreFrames bool // older ones
	Locals     []Value
	MoreLocals int
	view.PythonStack
}

// Tasks is the threads and goroutines at a moment. It is empty for a process that only ever had one thread.
type Tasks struct {
	Threads, Goroutines []Task
	MoreGoroutines      int
}

// Task is a thread or a goroutine.
type Task struct {
	ID int
	view.Place
	Detail string // a thread's name, or what a goroutine is doing
	Ran    bool   // the moment is one of its own
}

// Value is a variable, an expression or a part of one.
type Value struct {
	view.Var
	Expression string
	Opens      bool // it has parts
}

// Opened is a value and a page of its parts.
type Opened struct {
	Value
	Parts []Value
	Total *int // nil if only reading them all would tell
	More  bool
}

// Course is the lines of a function, with what one call made of each. It is empty if the call's start is unknown, as after a fork.
type Course struct {
	Function string // the real one, with all that is inlined into it
	Lines    []CourseLine
}

// CourseLine is a line that has code.
type CourseLine struct {
	File  string
	Line  int
	First string // the moment of its first run in the call; empty if there was none
	Later bool   // that is not before the moment that was asked about
}
