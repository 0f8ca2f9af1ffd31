"""gdb commands as a person types them."""

import contextlib
import os
import re
import tempfile
from typing import TypedDict

import gdb

from . import frames, goroutines, printers, values

RUNS_PROGRAMS = re.compile(r"\s*([!|]|(she|shel|shell|make|pipe)\b)")
MAX_OUTPUT = 1 << 20
NEEDED_SETTINGS = """
set exec-direction forward
set print frame-arguments presence
set breakpoint always-inserted off
set pagination off
set confirm off
"""

_cleanup = contextlib.ExitStack()
_shell_output: list[str] = []


class After(TypedDict):
    selection: frames.Selection
    reversed: bool
    output: str


def before(reverse: bool) -> None:
    printers.load_all()
    if goroutines.hidden():  # gdb's own commands know only threads
        frames.select(gdb.selected_thread().ptid[1], 0)
    _cleanup.enter_context(values.calls_allowed())
    gdb.execute("set print frame-arguments scalars")
    if reverse:
        gdb.execute("set exec-direction reverse")


def after(tid: int) -> After:
    """Report what the command changed, and undo what the service's own commands cannot work with."""
    _cleanup.close()
    result = After(
        selection=frames.selection(),
        reversed=gdb.parameter("exec-direction") == "reverse",
        output="".join(_shell_output),
    )
    _shell_output.clear()
    gdb.execute(NEEDED_SETTINGS)
    frames.select(tid, 0)
    return result


def run(command: str) -> None:
    """gdb's own output goes to the console stream. A shell's is kept for `after`."""
    with tempfile.TemporaryFile() as captured, open(os.devnull) as nothing:
        # The standard streams carry GDB/MI, which a child must neither read nor write.
        redirected = {0: nothing.fileno()}
        if RUNS_PROGRAMS.match(command):
            redirected |= {1: captured.fileno(), 2: captured.fileno()}
        if RUNS_PROGRAMS.match(command) or command.startswith("source "):
            _cleanup.enter_context(contextlib.chdir(os.environ["WORKSPACE"]))
        saved = {fd: os.dup(fd) for fd in redirected}
        try:
            for fd, to in redirected.items():
                os.dup2(to, fd)
            _shell_output.append(gdb.execute(command, to_string=1 in redirected) or "")
        finally:
            for fd, original in saved.items():
                os.dup2(original, fd)
                os.close(original)
            captured.seek(0)
            _shell_output.append(captured.read(MAX_OUTPUT).decode(errors="backslashreplace"))
