"""What the user's own gdb runs once it has connected. start.json, beside this file, says where to begin."""

import contextlib
import glob
import json
import os
import sys

import gdb

FOLDER = os.path.dirname(__file__)


class Moment(gdb.Command):
    """Print this moment of the recording, and its link in the dashboard."""

    def invoke(self, argument: str, from_tty: bool) -> None:
        gdb.write(gdb.execute("monitor moment", to_string=True))


def settle(*_: object) -> None:
    """Tell the service that a command is over, which gdb's packets do not say."""
    thread = gdb.selected_thread()
    if thread is not None and thread.is_stopped():
        with contextlib.suppress(gdb.error):
            gdb.write(gdb.execute("monitor settle", to_string=True))


def load_cxx_printers() -> None:
    """gdb looks for them beside libstdc++, which here is the recording's."""
    for package in glob.glob("/usr/share/gcc*/python/libstdcxx")[:1]:
        sys.path.append(os.path.dirname(package))
        with contextlib.suppress(RuntimeError):  # the user's .gdbinit has loaded them
            from libstdcxx.v6 import register_libstdcxx_printers

            register_libstdcxx_printers(None)


def select(tid: int, level: int) -> None:
    threads = [thread for thread in gdb.selected_inferior().threads() if thread.ptid[1] == tid]
    if not threads:
        gdb.write("That thread does not exist at this moment, so the one that is running is shown.\n")
        return
    if threads[0] != gdb.selected_thread():
        gdb.execute(f"thread {threads[0].num}")
    try:
        if level:
            gdb.execute(f"frame {level}")
    except gdb.error as error:
        gdb.write(f"{error}\n")


def main() -> None:
    with open(os.path.join(FOLDER, "start.json"), encoding="utf-8") as file:
        start = json.load(file)
    Moment("moment", gdb.COMMAND_STATUS)
    gdb.events.stop.connect(settle)
    gdb.events.before_prompt.connect(settle)
    load_cxx_printers()
    if "goroutine_id" in start:
        gdb.write(f"The session shows goroutine {start['goroutine_id']}, but gdb knows only threads. `rrscope dap` shows both.\n")
    else:
        select(start["tid"], start.get("frame_num", 0))


main()
