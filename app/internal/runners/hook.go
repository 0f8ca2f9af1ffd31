package runners

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/rrscope/rrscope/app/internal/safely"
)

// The helper sends one byte with its standard input, and then three lists: its folder with any
// log of ctest's, the command, and the variables. A list is a count and that many items, each ended by NUL.
// It gets the output in pieces, each after its size, and then a size of 0 and the status.
// Those numbers have 32 bits, little-endian.

const (
	maxRequest = 1 << 20
	maxPiece   = 1 << 16
)

// Request is a program that a runner wants run.
type Request struct {
	Argv     []string
	Dir      string
	Env      map[string]string
	CTestLog string // where ctest will leave its results, if it is the runner

	Stdin  *os.File
	Output io.Writer       // reaches the runner. It never fails.
	Left   <-chan struct{} // closed if the runner kills the helper
}

// Hook serves the helpers of one native command.
type Hook struct {
	ctx  context.Context
	stop context.CancelFunc
	busy sync.WaitGroup
}

// Listen makes the sockets in a folder, to be mounted at HookMountPoint. It calls record for
// at most so many programs at once. That returns an exit code, or minus a signal.
func Listen(dir string, cache GoCache, atOnce int, record func(Request) int) (*Hook, error) {
	const maxGoCommands = 16 // go runs go, for instance to switch toolchains
	h := &Hook{}
	h.ctx, h.stop = context.WithCancel(context.Background())
	err := errors.Join(
		h.listen(dir, "record", atOnce, func(conn *net.UnixConn) { serve(conn, record) }),
		h.listen(dir, "gocache", maxGoCommands, cache.serve))
	if err != nil {
		h.Close()
	}
	return h, err
}

func (h *Hook) listen(dir, name string, atOnce int, handle func(*net.UnixConn)) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	// A socket's path may have only 107 bytes.
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: fmt.Sprintf("/proc/self/fd/%d/%s", folder.Fd(), name)})
	if err != nil {
		return err
	}
	listener.SetUnlinkOnClose(false) // that path will mean something else by then
	h.closeAtEnd(listener)
	for range atOnce {
		h.busy.Go(safely.Func(func() {
			for conn, err := listener.AcceptUnix(); err == nil; conn, err = listener.AcceptUnix() {
				stop := h.closeAtEnd(conn)
				_ = safely.Do(func() error { handle(conn); return nil }) // the helper says that it heard nothing
				stop()
				_ = conn.Close()
			}
		}))
	}
	return nil
}

func (h *Hook) closeAtEnd(socket io.Closer) (stop func() bool) {
	return context.AfterFunc(h.ctx, safely.Func(func() { _ = socket.Close() }))
}

// Close hangs up on any helper that is left, and waits for the calls of record.
func (h *Hook) Close() {
	h.stop()
	h.busy.Wait()
}

func serve(conn *net.UnixConn, record func(Request) int) {
	stdin, err := receiveFile(conn)
	if err != nil {
		return
	}
	defer stdin.Close()
	request, err := readRequest(bufio.NewReader(io.LimitReader(conn, maxRequest)))
	if err != nil {
		return // the helper says that it heard nothing
	}
	left := make(chan struct{})
	safely.Go(func() {
		defer close(left)
		_, _ = conn.Read(make([]byte, 1))
	})
	request.Stdin, request.Output, request.Left = stdin, pieces{conn}, left
	_ = binary.Write(conn, binary.LittleEndian, []int32{0, int32(record(request))})
}

func receiveFile(conn *net.UnixConn) (*os.File, error) {
	control := make([]byte, unix.CmsgLen(4)) // no room for a second
	_, size, _, _, err := conn.ReadMsgUnix(make([]byte, 1), control)
	messages, _ := unix.ParseSocketControlMessage(control[:max(size, 0)])
	if err != nil || len(messages) != 1 {
		return nil, errors.Join(err, io.ErrUnexpectedEOF)
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil || len(fds) != 1 {
		return nil, errors.Join(err, io.ErrUnexpectedEOF)
	}
	return os.NewFile(uintptr(fds[0]), "stdin"), nil
}

func readRequest(in *bufio.Reader) (request Request, err error) {
	var paths, env []string
	for _, list := range []*[]string{&paths, &request.Argv, &env} {
		if *list, err = readList(in); err != nil {
			return request, err
		}
	}
	paths = append(paths, "", "")
	request.Dir, request.Env = paths[0], map[string]string{}
	if end := strings.LastIndex(paths[1], ".log"); end >= 0 { // it has a further ending until ctest is done
		request.CTestLog = paths[1][:end] + ".log"
	}
	for _, setting := range env {
		if name, value, ok := strings.Cut(setting, "="); ok && name != "" {
			request.Env[name] = value
		}
	}
	unhook(request.Env)
	return request, nil
}

func readList(in *bufio.Reader) (items []string, err error) {
	item := func() string {
		var text string
		if err == nil {
			text, err = in.ReadString(0)
		}
		return strings.TrimSuffix(text, "\x00")
	}
	for count, _ := strconv.Atoi(item()); len(items) < count && err == nil; {
		items = append(items, item())
	}
	return items, err
}

// pieces frames a program's output for the helper.
type pieces struct{ conn net.Conn }

func (p pieces) Write(data []byte) (int, error) {
	for piece := range slices.Chunk(data, maxPiece) {
		// If the helper has gone, the recording still needs the rest.
		_, _ = p.conn.Write(append(binary.LittleEndian.AppendUint32(nil, uint32(len(piece))), piece...))
	}
	return len(data), nil
}
