package replay

import (
	"errors"
	"net"
	"os"

	"golang.org/x/sys/unix"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/gdbproxy"
	"github.com/rrscope/rrscope/app/internal/safely"
	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/mi"
)

// The sockets here block, and so bypass Go's poller, which would add a thread
// switch to every packet. A read ends when the sandbox does.

// receiveSocket takes what scripts/rrscope/sockets.py sends.
func receiveSocket(handover *os.File) (fromGDB *os.File, err error) {
	control, size := make([]byte, unix.CmsgSpace(4)), 0
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = withDescriptor(handover, func(fd int) (err error) {
			_, size, _, _, err = unix.Recvmsg(fd, make([]byte, 1), control, unix.MSG_CMSG_CLOEXEC)
			return err
		})
	}
	messages, _ := unix.ParseSocketControlMessage(control[:max(size, 0)])
	if err != nil || len(messages) != 1 {
		return nil, errors.Join(mi.ErrClosed, err)
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil || len(fds) != 1 {
		return nil, errors.Join(mi.ErrClosed, err)
	}
	return os.NewFile(uintptr(fds[0]), "gdb"), nil
}

// serveGDB answers gdb's packets until either side is gone.
func (r *Replay) serveGDB(listener net.Listener) {
	defer fault.Recover(nil)
	defer r.Close()
	socket, err := accept(listener)
	if err != nil {
		return
	}
	r.own(socket)
	for link := gdbproxy.NewLink(socket); ; {
		packet, err := link.Next()
		if err != nil {
			return
		}
		if packet == rsp.Break {
			continue // it came too late: interrupts go straight to rr
		}
		select {
		case <-r.gdbTurn:
		case <-r.closed:
			return
		}
		var reply string
		err = safely.Do(func() (err error) { // send waits for the turn, even after a panic
			reply, err = r.proxy.Answer(packet)
			return err
		})
		r.gdbTurn <- struct{}{}
		if err != nil || link.Write(reply) != nil {
			return
		}
	}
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

// withDescriptor keeps a descriptor from being closed, and its number reused, during a call.
func withDescriptor(file *os.File, call func(fd int) error) (err error) {
	raw, closed := file.SyscallConn()
	if closed == nil {
		closed = raw.Control(func(fd uintptr) { err = call(int(fd)) })
	}
	return errors.Join(err, closed)
}
