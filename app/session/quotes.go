package session

import (
	"context"
	"regexp"
	"strconv"
	"strings"

	"github.com/rrscope/rrscope/app/source"
	"github.com/rrscope/rrscope/app/view"
)

// Sources returns the Finder for a session's trace. If that is gone, it knows only the workspace, and warns of nothing.
func (m *Manager) Sources(s *Session) *source.Finder {
	trace, _ := m.Trace(s)
	return m.sources.For(trace)
}

func (l *live) finder() *source.Finder { return l.sources.For(l.trace) }

func (s Stop) site() view.Site {
	return view.Site{Place: s.Location.Place, Source: s.Source, SourceWarning: s.SourceWarning}
}

// Recheck implements source.Quoter.
func (s *Stop) Recheck(warningOf func(view.Place) string) {
	site := s.site()
	site.Recheck(warningOf)
	s.SourceWarning = site.SourceWarning
}

// requoted returns a stored stop with its lines brought up to date.
func (s Stop) requoted(sources *source.Finder) Stop {
	site := sources.Requote(s.site())
	if s.Source, s.SourceWarning = site.Source, site.SourceWarning; s.UserFrame != nil {
		s.UserFrame = &UserFrame{FrameNum: s.UserFrame.FrameNum, Site: sources.Requote(s.UserFrame.Site)}
	}
	return s
}

// How gdb prints a line of source, or says that it cannot.
var listedLine = regexp.MustCompile(`(?m)^(0x[0-9a-f]+\t|warning: )?(\d+)\t(.*)$`)

// asRecorded puts the trace's lines in place of those that gdb has printed, which it reads from the
// workspace. gdb could be pointed at copies, but would then no longer know the files by their paths.
func (l *live) asRecorded(ctx context.Context, output string) string {
	if !listedLine.MatchString(output) {
		return output
	}
	name, _ := l.r.ListedFile(context.WithoutCancel(ctx)) // with none, there is no file to find
	place := view.Place{File: view.Text(name)}
	recorded, err := l.finder().Find(place)
	if err != nil {
		return output
	}
	current, _ := l.sources.Read(name)
	mended := true
	output = strings.ReplaceAll(output, "warning: Source file is more recent than executable.\n", "") // than the trace's copy of it
	output = listedLine.ReplaceAllStringFunc(output, func(line string) string {
		parts := listedLine.FindStringSubmatch(line)
		number, _ := strconv.Atoi(parts[2])
		if current == nil || parts[3] != wholeLine(current, number) { // gdb had no file, or it is not from this one
			mended = mended && parts[3] == wholeLine(recorded, number)
			return line
		}
		return parts[1] + parts[2] + "\t" + wholeLine(recorded, number)
	})
	switch {
	case recorded.Warning != "":
		return output + "warning: " + recorded.Warning + "\n"
	case !mended && !recorded.SameText(current):
		return output + "warning: gdb does not see this file as it was recorded. source_list does.\n"
	}
	return output
}

func wholeLine(file *source.File, number int) string {
	if number < 1 || number > len(file.Lines) {
		return ""
	}
	return strings.TrimRight(file.Lines[number-1], "\r\n")
}
