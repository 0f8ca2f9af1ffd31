"""What a motion of gdb's is for, so that the service can spare it stops."""

import re
from typing import TypedDict

import gdb

from . import calls, frames


class Goal(TypedDict):
    address: int
    floor: int


def goal_of_finish(reverse: bool) -> Goal | None:
    """Where gdb puts its breakpoint, and the stack pointer there. None if the user has one in the same place."""
    call = calls.call_at(frames.selection()["level"], False)
    goal = Goal(address=call["entry"], floor=call["base"] - 8) if reverse else Goal(address=call["return_to"], floor=call["base"])
    theirs = {place.address for point in gdb.breakpoints() for place in point.locations}
    return None if call["inlined"] or not call["base"] or goal["address"] in theirs else goal


def jit_hooks() -> list[int]:
    listing = gdb.execute("maintenance info breakpoints", to_string=True)
    return [int(address, 16) for address in re.findall(r"^-\d+\s+jit events\s+keep y\s+(0x[0-9a-f]+)", listing, re.MULTILINE)]
