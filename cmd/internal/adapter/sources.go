package adapter

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/google/go-dap"

	"github.com/rrscope/rrscope/internal/handover"
)

// sources are the files that the editor has been told of. It is sent to its own copy only if that is what was recorded.
type sources struct {
	shown    map[string]dap.Source // by gdb's name
	recorded handles[handover.Source]
}

func (a *adapter) sourceOf(ctx context.Context, file string) dap.Source {
	if shown, known := a.shown[file]; known {
		return shown
	}
	recorded, err := a.Source(ctx, file, false)
	if err != nil {
		recorded = handover.Source{File: file, Missing: err.Error()}
	}
	a.say(recorded.Warning)
	shown := dap.Source{Name: path.Base(file)}
	switch own := a.ownCopy(recorded); {
	case own != "" && err == nil:
		if shown.Path = own; recorded.Missing != "" {
			a.say("The service has no text of " + shown.Name + ", so " + own + " is shown unchecked.")
		}
	case recorded.Missing != "":
		shown.SourceReference, shown.PresentationHint, shown.Origin = a.recorded.add(recorded), "deemphasize", "no source"
	default:
		shown.SourceReference, shown.Origin = a.recorded.add(recorded), "as recorded"
	}
	if err == nil { // an error may pass
		a.shown[file] = shown
	}
	return shown
}

// ownCopy looks in the editor's folder, under each ending of the recorded path, and then at that path itself.
func (a *adapter) ownCopy(recorded handover.Source) string {
	whole := path.Join("/", recorded.File)
	for rest, more := whole, true; more; _, rest, more = strings.Cut(rest, "/") {
		if candidate := filepath.Join(a.Folder, rest); matches(candidate, recorded) {
			return candidate
		}
	}
	if recorded.Missing == "" && matches(whole, recorded) {
		return whole
	}
	return ""
}

// matches reports whether a file has the recorded lines. With no text to compare, any file does.
func matches(file string, recorded handover.Source) bool {
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
		return false
	} else if recorded.Missing != "" {
		return true
	} else if info.Size() > 2*int64(len(recorded.Text))+3 { // even with CRLF and a byte order mark
		return false
	}
	text, err := os.ReadFile(file)
	return err == nil && bytes.Equal(unixText(text), unixText(recorded.Text))
}

func unixText(text []byte) []byte {
	return bytes.ReplaceAll(bytes.TrimPrefix(text, []byte("\ufeff")), []byte("\r\n"), []byte("\n"))
}

func (a *adapter) source(_ context.Context, asked dap.SourceArguments) (dap.SourceResponseBody, error) {
	recorded, err := a.recorded.get(cmp.Or(cmp.Or(asked.Source, &dap.Source{}).SourceReference, asked.SourceReference))
	if err != nil || recorded.Missing != "" {
		return dap.SourceResponseBody{}, errors.New(cmp.Or(recorded.Missing, "There is no source for this frame."))
	}
	return dap.SourceResponseBody{Content: string(recorded.Text)}, nil
}

// recordedName returns what to call, in a breakpoint, a file that the editor has.
func (a *adapter) recordedName(ctx context.Context, source dap.Source) (string, error) {
	if source.SourceReference != 0 {
		recorded, err := a.recorded.get(source.SourceReference)
		return cmp.Or(recorded.Ending, recorded.File), err
	}
	recorded, err := a.Source(ctx, source.Path, true)
	if err == nil && !matches(source.Path, recorded) {
		err = errors.New("this file differs from the recorded " + recorded.File + ": set the breakpoint in the copy that the call stack opens, or on a function")
	}
	return recorded.Ending, err
}
