"""The service's way in: `-rrscope MODULE.FUNCTION JSON [TID]` answers with JSON."""

import importlib
import json

import gdb

from . import goroutines

SETTINGS = """
set confirm off
set pagination off
set width 0
set startup-with-shell off
set remotetimeout unlimited
set exec-file-mismatch off
set breakpoint pending on
set may-call-functions off
set unwind-on-signal on
set trust-readonly-sections on
set max-value-size 67108864
set print frame-arguments presence
set print thread-events off
set print object on
set print static-members off
set print null-stop on
set style sources off
handle SIGURG nostop noprint
"""


def refresh(tid: int) -> None:
    """Forget what gdb has read, because the service has moved this thread behind its back."""
    goroutines.release()
    gdb.execute("maintenance flush register-cache\nmaintenance flush dcache", to_string=True)
    if gdb.selected_thread().ptid[1] != tid:
        next(thread for thread in gdb.selected_inferior().threads() if thread.ptid[1] == tid).switch()
    gdb.newest_frame().select()


class Call(gdb.MICommand):
    def invoke(self, arguments: list[str]) -> dict[str, str]:
        name, encoded, *moved = arguments
        module, function = name.split(".")
        try:
            if moved:
                refresh(int(moved[0]))
            result = getattr(importlib.import_module(f"rrscope.{module}"), function)(**json.loads(encoded))
        except (gdb.error, RuntimeError, ValueError) as error:
            raise gdb.GdbError(str(error)) from None
        return {"json": json.dumps(result)}


class RRCommand(gdb.Command):
    """Ask rr where the replay is."""

    def __init__(self, name: str) -> None:
        super().__init__(name, gdb.COMMAND_STATUS)
        self.name = name

    def invoke(self, argument: str, from_tty: bool) -> None:
        packet = f"qRRCmd:{self.name}:{gdb.selected_thread().ptid[1]}"
        gdb.write(bytes.fromhex(gdb.selected_inferior().connection.send_packet(packet).decode()).decode())


def install() -> None:
    gdb.execute(SETTINGS)
    Call("-rrscope")
    for name in ("when", "when-ticks", "when-tid", "elapsed-time"):
        RRCommand(name)
