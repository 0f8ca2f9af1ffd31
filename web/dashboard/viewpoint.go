package dashboard

import (
	"encoding/json"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/query"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/store"
)

// What a person looks at is logged under these names. They are not tools.
const (
	lookAtFrame  = store.LookPrefix + "frame"
	lookAtValue  = store.LookPrefix + "value"
	lookAtLines  = store.LookPrefix + "lines"
	lookAtCounts = store.LookPrefix + "counts"
	lookAtStep   = store.LookPrefix + "step"
)

// viewpoint is all that the address of a moment's page holds.
type viewpoint struct {
	query.Viewpoint
	Call int64 `json:"-"` // the audit row whose answer is shown beside it, or 0
}

// numbers reads whole numbers that may be absent, and keeps the first complaint.
type numbers struct {
	value func(name string) string
	err   error
}

func (n *numbers) optional(name string) *int {
	text := strings.TrimSpace(n.value(name))
	if text == "" {
		return nil
	}
	number, err := strconv.ParseUint(text, 10, 31)
	if err != nil && n.err == nil {
		n.err = fault.New(fault.Invalid, "%.40q is not the number of a %s.", text, strings.Split(name, "_")[0])
	}
	return new(int(number))
}

func (n *numbers) orZero(name string) int {
	if number := n.optional(name); number != nil {
		return *number
	}
	return 0
}

// linkedViewpoint reads the address of a moment's page.
func linkedViewpoint(c echo.Context) (viewpoint, error) {
	n := numbers{value: c.QueryParam}
	return viewpoint{query.Viewpoint{
		SessionID: c.Param("id"), Moment: c.Param("moment"), ThreadID: n.orZero("thread"), GoroutineID: n.orZero("goroutine"), FrameNum: n.optional("frame"),
	}, idParameter(c, "call")}, n.err
}

// viewpointIn reads a form's fields or a call's arguments, which have the same names.
func viewpointIn(value func(name string) string) (viewpoint, error) {
	n := numbers{value: value}
	call, _ := strconv.ParseInt(value("call"), 10, 64) // nonsense is no call
	return viewpoint{query.Viewpoint{
		SessionID: strings.ToLower(strings.TrimSpace(value("session_id"))), Moment: strings.TrimSpace(value("moment")),
		ThreadID: n.orZero("thread_id"), GoroutineID: n.orZero("goroutine_id"), FrameNum: n.optional("frame_num"),
	}, call}, n.err
}

func (v viewpoint) chosen() bool { return v.ThreadID != 0 || v.GoroutineID != 0 || v.FrameNum != nil }

// named gives the parts that are set the names of a thread, a goroutine and a frame.
func (v viewpoint) named(thread, goroutine, frame string) url.Values {
	values := url.Values{}
	for name, number := range map[string]int64{thread: int64(v.ThreadID), goroutine: int64(v.GoroutineID), "call": v.Call} {
		if number != 0 {
			values.Set(name, strconv.FormatInt(number, 10))
		}
	}
	if v.FrameNum != nil {
		values.Set(frame, strconv.Itoa(*v.FrameNum))
	}
	return values
}

// Fields is what a form sends for viewpointIn.
func (v viewpoint) Fields() url.Values {
	fields := v.named("thread_id", "goroutine_id", "frame_num")
	fields.Set("session_id", v.SessionID)
	fields.Set("moment", v.Moment)
	return fields
}

// URL is the address of its page, with more parameters as pairs of name and value.
func (v viewpoint) URL(more ...string) string {
	parameters := v.named("thread", "goroutine", "frame")
	for i := 0; i+1 < len(more); i += 2 {
		parameters.Set(more[i], more[i+1])
	}
	return strings.TrimSuffix(momentURL(v.SessionID, v.Moment)+"?"+parameters.Encode(), "?")
}

// InFrame is the address of another frame of the same stack.
func (v viewpoint) InFrame(number int) string {
	v.FrameNum = &number
	return v.URL()
}

// InThread is the address of a thread at the same moment.
func (v viewpoint) InThread(id int) string {
	v.ThreadID, v.GoroutineID, v.FrameNum = id, 0, nil
	return v.URL()
}

// InGoroutine is the address of a goroutine at the same moment.
func (v viewpoint) InGoroutine(id int) string {
	v.ThreadID, v.GoroutineID, v.FrameNum = 0, id, nil
	return v.URL()
}

// look is one thing that a person looks at, as the audit log has it.
type look struct {
	query.Viewpoint
	Expression string `json:"expression,omitempty"`
	Cursor     int    `json:"cursor,omitempty"`
	Step       string `json:"step,omitempty"`
}

// glimpse is what the log keeps of what they saw. The trace has the rest.
type glimpse struct {
	Moment string     `json:"moment"`
	Focus  view.Focus `json:"focus,omitzero"`
	Value  string     `json:"value,omitempty"`
}

// audited does the work of a look. As with a tool, its result may be shown only if there is no error.
func (d *dashboard) audited(c echo.Context, name string, what look, work func() (glimpse, error)) error {
	call, started := callAs(c, name, nil), time.Now()
	call.Arguments, _ = json.Marshal(what) // strings and numbers always encode
	seen, err := work()
	reply, _ := view.Marshal(seen)
	_, err = d.Calls.Record(c.Request().Context(), call, started, reply, err)
	return err
}
