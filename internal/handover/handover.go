// Package handover is what the service and the commands that start a person's own debugger say to each other.
package handover

import (
	"net/url"
	"strconv"
	"strings"

	"github.com/rrscope/rrscope/app/fault"
)

// The routes, under /api/sessions/ID/.
const (
	RouteGDB    = "gdb"
	RouteFiles  = "files"
	RouteCopy   = "copy"
	RouteSource = "source"
)

// The layout of the archive of files. The first four are in Sysroot.
const (
	ProgramFolder = "/.program"        // it holds the program, under its own name
	LoadedProgram = "/.loaded/program" // one that was run as `ld.so PROGRAM`
	Libraries     = "/solibs"
	DebugFiles    = "/.debug-files"

	Sysroot  = "sysroot"
	Sources  = "sources"
	Warnings = "warnings.txt"
)

// Spot is where a debugger is to start. With no moment, that is where the session stands.
type Spot struct {
	SessionID string `json:"session_id"`
	Moment    string `json:"moment,omitempty"`
	Thread    int    `json:"thread_id,omitempty"`
	Frame     *int   `json:"frame_num,omitempty"`
}

// SpotOf reads a session's id, or the link to its page or to one of its moments. Only the link's path and query count.
func SpotOf(text string) (Spot, error) {
	text = strings.Trim(text, " \t\r\n\u00a0\"'<>`")
	if !strings.Contains(text, "/") {
		return SpotIn(text, nil)
	}
	if link, err := url.Parse(text); err == nil {
		if _, rest, found := strings.Cut(link.Path, "/sessions/"); found {
			id, rest, _ := strings.Cut(strings.TrimRight(rest, "/"), "/")
			query := link.Query()
			if moment, found := strings.CutPrefix(rest, "moments/"); found {
				moment, _, _ = strings.Cut(moment, "/")
				query.Set("moment", moment)
			}
			return SpotIn(id, query)
		}
	}
	return Spot{}, fault.New(fault.Invalid, "%.100q is not a session's id, nor a link to a session or a moment.", text)
}

// SpotIn reads the query that Path writes.
func SpotIn(sessionID string, query url.Values) (Spot, error) {
	spot := Spot{SessionID: strings.ToLower(strings.TrimSpace(sessionID)), Moment: strings.TrimSpace(query.Get("moment"))}
	if spot.SessionID == "" {
		return spot, fault.New(fault.Invalid, "Name a session, by its id or its link.")
	}
	for name, set := range map[string]func(int){"thread": func(n int) { spot.Thread = n }, "frame": func(n int) { spot.Frame = &n }} {
		if text := query.Get(name); text != "" {
			number, err := strconv.ParseUint(text, 10, 31)
			if err != nil {
				return spot, fault.New(fault.Invalid, "%.20q is not the number of a %s.", text, name)
			}
			set(int(number))
		}
	}
	return spot, nil
}

// Path is the address of a route for the spot. More parameters may follow it.
func (s Spot) Path(route string) string {
	query := url.Values{"moment": {s.Moment}, "thread": {strconv.Itoa(s.Thread)}}
	if s.Frame != nil {
		query.Set("frame", strconv.Itoa(*s.Frame))
	}
	return "/api/sessions/" + url.PathEscape(s.SessionID) + "/" + route + "?" + query.Encode()
}

// Start is a spot with nothing left open.
type Start struct {
	SessionID string `json:"session_id"`
	Trace     string `json:"trace"`
	Failure   string `json:"failure,omitempty"`
	Moment    string `json:"moment"`
	Thread    int    `json:"thread_id"`
	Tid       int    `json:"tid"`
	Goroutine int    `json:"goroutine_id,omitempty"` // if there is one, Frame is on its stack
	Frame     *int   `json:"frame_num,omitempty"`    // nil if none was chosen
	Program   string `json:"program"`                // its name in ProgramFolder
	// LoadedAt is the offset of LoadedProgram, if there is one.
	LoadedAt *uint64 `json:"loaded_at,omitempty"`
}

// Notice is a text message on gdb's WebSocket, whose binary messages are gdb's own bytes. An empty one keeps proxies from closing it.
type Notice struct {
	Ready *Start `json:"ready,omitempty"`
	Ended string `json:"ended,omitempty"` // why the service has ended it
}

// Source is a source file as it was recorded.
type Source struct {
	File    string `json:"file"`             // as the debug info names it
	Ending  string `json:"ending,omitempty"` // enough of its name's end to tell it from all others
	Text    []byte `json:"text,omitempty"`
	Missing string `json:"missing,omitempty"` // why there is no text
	Warning string `json:"warning,omitempty"`
}
