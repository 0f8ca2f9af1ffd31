"""Lets the service stand in for gdb's target, although it is outside gdb's sandbox."""

import _socket  # `socket` takes ten times as long to import
import sys

SERVICE_FD = 3
LINK = "/tmp/rr.sock"


def hand_over() -> None:
    """Send the service the socket that gdb will connect to."""
    from_gdb = _socket.socket(_socket.AF_UNIX)
    from_gdb.bind(LINK)
    from_gdb.listen(1)
    descriptor = from_gdb.fileno().to_bytes(4, sys.byteorder)
    service = _socket.socket(fileno=SERVICE_FD)
    service.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptor)])
    for done in (from_gdb, service):
        done.close()
