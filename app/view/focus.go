package view

import (
	"fmt"
	"net/url"
)

// Focus is what was being looked at, at some moment.
type Focus struct {
	ThreadID    int `json:"thread_id,omitempty" jsonschema:"given if another thread or frame was selected than the one that the moment shows"`
	GoroutineID int `json:"goroutine_id,omitempty"`
	FrameNum    int `json:"frame_num,omitempty"`
	Site
}

// SessionPath is the address of a session's page in the dashboard.
func SessionPath(sessionID string) string { return "/sessions/" + url.PathEscape(sessionID) }

// MomentPath is the address of a moment's page in the dashboard.
func MomentPath(sessionID, moment string, focus Focus) string {
	path := SessionPath(sessionID) + "/moments/" + url.PathEscape(moment)
	if focus.ThreadID == 0 {
		return path
	} else if focus.GoroutineID != 0 {
		return fmt.Sprintf("%s?goroutine=%d&frame=%d", path, focus.GoroutineID, focus.FrameNum)
	}
	return fmt.Sprintf("%s?thread=%d&frame=%d", path, focus.ThreadID, focus.FrameNum)
}
