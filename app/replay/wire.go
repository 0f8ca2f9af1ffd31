package replay

import (
	"errors"
	"fmt"
	"net"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/mi"
)

// The sockets here block, and so bypass Go's poller, which would add a thread
// switch to every packet. A read ends when the sandbox does.

// receiveSockets takes what scripts/rrscope/sockets.py sends.
func receiveSockets(handover *os.File) (toRR, fromGDB *os.File, err error) {
	control, size := make([]byte, unix.CmsgSpace(2*4)), 0
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = withDescriptor(handover, func(fd int) (err error) {
			_, size, _, _, err = unix.Recvmsg(fd, make([]byte, 1), control, unix.MSG_CMSG_CLOEXEC)
			return err
		})
	}
	messages, _ := unix.ParseSocketControlMessage(control[:max(size, 0)])
	if err != nil || len(messages) != 1 {
		return nil, nil, errors.Join(mi.ErrClosed, err)
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil || len(fds) != 2 {
		return nil, nil, errors.Join(mi.ErrClosed, err)
	}
	return os.NewFile(uintptr(fds[0]), "rr"), os.NewFile(uintptr(fds[1]), "gdb"), nil
}

// accept waits for gdb's connection.
func accept(listener net.Listener) (*os.File, error) {
	conn, err := listener.Accept()
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	polled, err := conn.(*net.UnixConn).File()
	if err != nil {
		return nil, err
	}
	defer polled.Close()
	fd, err := unix.FcntlInt(polled.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	err = unix.SetNonblock(fd, false)
	return os.NewFile(uintptr(fd), "gdb"), err
}

// rrSocket is the connection to rr.
type rrSocket struct {
	*os.File
	partial atomic.Bool // some of the replies to the last write have been read
}

// dial connects once rr listens, which it does only on reaching the target.
func dial(socket *os.File, stderr *tail) (*rrSocket, error) {
	s := &rrSocket{File: socket}
	for {
		err := withDescriptor(socket, func(fd int) error {
			return unix.Connect(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: rrPort})
		})
		if err == nil || errors.Is(err, unix.EISCONN) {
			return s, s.enable(unix.TCP_NODELAY)
		}
		select {
		case <-stderr.grew: // rr prints a banner when it listens
		case <-time.After(100 * time.Millisecond):
		case <-stderr.ended:
			return nil, fmt.Errorf("%w: %w", rsp.ErrLost, err)
		}
	}
}

// withDescriptor keeps a descriptor from being closed, and its number reused, during a call.
func withDescriptor(file *os.File, call func(fd int) error) (err error) {
	raw, closed := file.SyscallConn()
	if closed == nil {
		closed = raw.Control(func(fd uintptr) { err = call(int(fd)) })
	}
	return errors.Join(err, closed)
}

func (s *rrSocket) enable(option int) error {
	return withDescriptor(s.File, func(fd int) error { return unix.SetsockoptInt(fd, unix.IPPROTO_TCP, option, 1) })
}

// HungUp lets a call find a dead rr before it starts. rr's children can keep the sandbox and its stderr alive.
func (s *rrSocket) HungUp() bool {
	ready := 0
	_ = withDescriptor(s.File, func(fd int) (err error) { // if it cannot be asked, the next packet tells
		ready, err = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLRDHUP}}, 0)
		return err
	})
	return ready > 0
}

func (s *rrSocket) Write(data []byte) (int, error) {
	s.partial.Store(false)
	return s.File.Write(data)
}

// Read acknowledges what has arrived before it waits for more. rr leaves Nagle's
// algorithm on, so it would otherwise hold back its second reply for 40 ms.
func (s *rrSocket) Read(into []byte) (int, error) {
	if s.partial.Swap(true) {
		if err := s.enable(unix.TCP_QUICKACK); err != nil {
			return 0, err
		}
	}
	return s.File.Read(into)
}
