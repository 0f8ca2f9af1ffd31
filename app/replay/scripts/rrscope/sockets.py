"""Lets the service stand between gdb and rr, although it is outside their network."""

import _socket  # `socket` takes ten times as long to import
import sys

SERVICE_FD = 3
LINK = "/tmp/rr.sock"


def hand_over() -> None:
    """Send the service a socket to reach rr with, and one that gdb will connect to."""
    to_rr = _socket.socket(_socket.AF_INET)
    from_gdb = _socket.socket(_socket.AF_UNIX)
    from_gdb.bind(LINK)
    from_gdb.listen(1)
    descriptors = b"".join(s.fileno().to_bytes(4, sys.byteorder) for s in (to_rr, from_gdb))
    service = _socket.socket(fileno=SERVICE_FD)
    service.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptors)])
    for done in (to_rr, from_gdb, service):
        done.close()
