package traces

import (
	"errors"
	"io"
	"os"
	"strings"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/rrscope/rrscope/app/internal/safely"
	"github.com/rrscope/rrscope/app/sandbox"
)

// endOfFile is Ctrl-D.
const endOfFile = "\x04"

// useTerminal puts a pty between the program and its streams. Call finish once the sandbox has ended.
func useTerminal(spec *sandbox.Spec, typed string) (finish func(), err error) {
	master, terminal, err := pty.Open()
	if err != nil {
		return nil, err
	}
	if err := errors.Join(pty.Setsize(terminal, &pty.Winsize{Rows: 24, Cols: 80}), passOutputUnchanged(terminal)); err != nil {
		return nil, errors.Join(err, master.Close(), terminal.Close())
	}
	if typed != "" && !strings.HasSuffix(typed, "\n") {
		typed += endOfFile // the first only ends the line
	}
	safely.Go(func() { _, _ = io.WriteString(master, typed+endOfFile) }) // the program need not read it
	wait := drain(master, spec.Stdout)
	spec.Stdin, spec.Stdout, spec.Stderr, spec.Terminal = terminal, terminal, terminal, true
	return func() {
		_ = terminal.Close()
		wait()
	}, nil
}

// passOutputUnchanged turns off echo and the added carriage returns, so that the output is just what the program wrote.
func passOutputUnchanged(terminal *os.File) error {
	settings, err := unix.IoctlGetTermios(int(terminal.Fd()), unix.TCGETS)
	if err != nil {
		return err
	}
	settings.Lflag &^= unix.ECHO
	settings.Oflag &^= unix.ONLCR
	return unix.IoctlSetTermios(int(terminal.Fd()), unix.TCSETS, settings)
}

// drain copies from a pipe or a pty until its other end is closed everywhere. wait then closes it.
func drain(from *os.File, to io.Writer) (wait func()) {
	done := make(chan struct{})
	safely.Go(func() {
		defer close(done)
		_, _ = io.Copy(to, from) // a pty ends with EIO
	})
	return func() {
		<-done
		_ = from.Close()
	}
}
