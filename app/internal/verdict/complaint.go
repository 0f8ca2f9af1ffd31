package verdict

import (
	"regexp"
	"strings"
)

// pythonReach is how many lines, such as the rest of its message, may follow the exception that ended a Python program.
const pythonReach = 10

// trailer is an indented detail, a line of a traceback or a hint, which comes after the statement of an error.
var trailer = regexp.MustCompile(`^(\s\s|\t| ?#\d+ |goroutine \d+ |created by |\S+\.\S+\((0x|\{|\.\.\.|\)).*|.*\) ?\[0x[0-9a-f]+\]$|` +
	`(?i:caused by|(stack )?(back)?trace(back)?):\s*$|note: |Node\.js v|Try '.*--help'|exit status \d+$|[\s{}^~=-]*$)`)

// complaint finds the line of stderr that states why a process exits.
type complaint struct {
	lines     []Line // the last ones
	traceback bool   // Python is listing frames
	exception Line
	since     int
}

func (c *complaint) hear(line Line) {
	const kept = 500
	if strings.TrimSpace(line.Text) == "" {
		return
	}
	c.lines, c.since = append(c.lines[max(0, len(c.lines)+1-kept):], line), c.since+1
	if strings.HasPrefix(line.Text, "Traceback (most recent call last)") {
		c.traceback = true
	} else if c.traceback && line.Text[0] != ' ' {
		c.traceback, c.exception, c.since = false, line, 0
	}
}

func (c *complaint) statement() (_ Line, python bool) {
	if c.exception.Text != "" && c.since <= pythonReach {
		return c.exception, true
	}
	for i := len(c.lines) - 1; i >= 0; i-- {
		if line := c.lines[i]; i == 0 || !trailer.MatchString(line.Text) {
			line.Text = strings.TrimSpace(line.Text)
			return line, false
		}
	}
	return Line{}, false
}
