"""Breakpoints that carry a goroutine over a call or out of one.

gdb knows a frame by its address and its thread, and loses it when the runtime moves the goroutine's stack or hands
the goroutine to another thread. These know it by its goroutine and its distance from the top of the stack.
"""

import contextlib
import functools
import re
from collections.abc import Iterator

import gdb

from . import calls, code, decoder, frames, goroutines, shapes

# Once the goroutine is in one of these, its call may never come back.
ESCAPES = ("runtime.gopanic", "runtime.Goexit")

# Within so many instructions a function has checked its stack and made its frame.
PROLOGUE = 12

_armed: list[gdb.Breakpoint] = []


class Call:
    def __init__(self, frame: gdb.Frame, caller: gdb.Frame, stack: goroutines.Stack) -> None:
        self.frame, self.caller, self.stack, self.returns_to = frame, caller, stack, caller.pc()
        self.depth = stack["top"] - int(caller.read_register("rsp"))

    def when(self, register: str, pushed: int) -> str:
        """The condition that a register points so many bytes into this call's frame."""
        top = f"*(unsigned long *) {self.stack['top_at']:#x}"
        return f"$r14 == {self.stack['g']:#x} && {top} - (unsigned long) ${register} == {self.depth + pushed}"

    def next(self, backward: bool) -> Iterator[tuple[int, str]]:
        function = code.function_block(self.frame.pc())
        # With no frame pointer it calls nothing, and gdb can do.
        if function is None or not sets_frame_pointer(function):
            return
        if backward and self.frame.pc() == function.start:
            return
        heading, current, last = gdb.find_pc_line(function.start).line, self.frame.find_sal().line, 0
        for address, line in statements(self.frame.find_sal().symtab.filename, function.start, function.end):
            # The heading's code runs before the frame pointer is set.
            if line not in (heading, last if backward else current):
                yield address, self.when("rbp", 16)
            last = line
        yield (function.start, self.when("rsp", 8)) if backward else (self.returns_to, self.when("rsp", 0))

    def finish(self, backward: bool) -> Iterator[tuple[int, str]]:
        if not backward:
            yield self.returns_to, self.when("rsp", 0)
        elif self.caller.name() == "runtime.goexit":
            raise shapes.Unshown("Nothing called this function: the goroutine began with it. goroutines_list gives its go statement.")
        elif function := code.function_block(self.returns_to - 1):
            yield last_before(function.start, self.returns_to), self.when("rsp", 0)


def sets_frame_pointer(function: gdb.Block) -> bool:
    prologue = (i for i in decoder.instructions(function.start, PROLOGUE) if i["address"] < function.end)
    return any(i["mnemonic"] in ("push", "lea") and i["operands"][0].get("base") == "rbp" for i in prologue)


def last_before(start: int, end: int) -> int:
    return int(str(gdb.selected_inferior().architecture().disassemble(start, end - 1)[-1]["addr"]))


@functools.cache
def statements(file: str, start: int, end: int) -> list[tuple[int, int]]:
    """The address and line at which each of a function's own statements begins. Only this command tells them from other rows."""
    table = gdb.execute(f"maintenance info line-table {re.sub(r'[^A-Za-z0-9_/]', '.', file)}$", to_string=True)
    rows = ((int(address, 16), int(line)) for line, address in re.findall(r"^\d+ +(\d+) +(0x\w+) +0x\w+ +Y", table, re.MULTILINE))
    return sorted(row for row in rows if start <= row[0] < end and row[1] and not is_inlined(row[0]))


def is_inlined(address: int) -> bool:
    block = gdb.block_for_pc(address)
    while block is not None and block.function is None:
        block = block.superblock
    return block is not None and not block.superblock.is_static


def call_of(frame: gdb.Frame) -> Call | None:
    """None unless it is a real call of Go code, on a goroutine's stack."""
    if not goroutines.is_go() or frame.type() != gdb.NORMAL_FRAME or not frames.describe(frame)["file"].endswith(".go"):
        return None
    with contextlib.suppress(gdb.error):
        caller, stack = frame.older(), goroutines.running_stack(int(frame.read_register("rsp")))
        if caller is not None and stack is not None:
            return Call(frame, caller, stack)
    return None


def outer_call(frame: gdb.Frame) -> dict[int, str]:
    """The call that made an outer frame, in any language. Backwards, gdb's finish looks for the newest frame's function instead."""
    if frame.level() == 0 or frame.type() != gdb.NORMAL_FRAME:
        return {}
    base, returns_to = calls.caller_of(frame)
    caller = code.function_block(returns_to - 1) if returns_to else None
    if caller is None or returns_to <= caller.start:
        return {}
    address = last_before(caller.start, returns_to)
    return {address: f"(unsigned long) $rsp == {base:#x}"} if decoder.instructions(address, 1)[0]["mnemonic"] == "call" else {}


def arm(finish: bool, backward: bool) -> bool:
    """Whether running now makes the step. If not, it is left to gdb."""
    if call := call_of(gdb.selected_frame() if finish else gdb.newest_frame()):
        stops = dict(call.finish(backward) if finish else call.next(backward))
    else:
        stops = outer_call(gdb.selected_frame()) if finish and backward else {}
    if not stops:
        return False
    if call and not backward:
        for name in ESCAPES:
            if escape := gdb.lookup_global_symbol(name):
                stops.setdefault(int(escape.value().address), f"$r14 == {call.stack['g']:#x}")
    with gdb.with_parameter("language", "c"):
        for address, condition in stops.items():
            _armed.append(point := gdb.Breakpoint(f"*{address:#x}", internal=True))
            point.silent, point.condition = True, condition
    return True


def disarm() -> str:
    """Says what ended the run: "step", one of ESCAPES, or "" for anything else."""
    hit = any(point.hit_count for point in _armed)
    while _armed:
        _armed.pop().delete()
    if not hit:
        return ""
    frame = gdb.newest_frame()
    function = code.function_block(frame.pc())
    return str(frame.name()) if frame.name() in ESCAPES and function and frame.pc() == function.start else "step"
