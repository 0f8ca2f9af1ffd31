"""Goroutines, read through the program's own debug info.

rr does not let gdb set registers. So to show a goroutine that is not on a thread, an unwinder makes its saved
registers those of the caller of the thread's newest frame, and the frames before that are hidden.
"""

import contextlib
import functools
from collections.abc import Iterator
from typing import NamedTuple, TypedDict

import gdb
import gdb.unwinder

from . import golang, shapes
from .shapes import Memory


class Stack(TypedDict):
    g: int
    top: int
    top_at: int


class Graft(NamedTuple):
    # The registers of the thread's newest frame, and then those of the goroutine.
    onto: tuple[int, int]
    sp: int
    pc: int
    bp: int


class Grafter(gdb.unwinder.Unwinder):
    def __init__(self) -> None:
        super().__init__("goroutine")
        self.graft: Graft | None = None
        self.hidden = 0
        # The goroutine that was selected, whether or not it needed a graft.
        self.chosen = 0

    def __call__(self, frame: gdb.PendingFrame) -> gdb.UnwindInfo | None:
        if self.graft is None or (int(frame.read_register("rsp")), int(frame.read_register("rip"))) != self.graft.onto:
            return None
        info = frame.create_unwind_info(gdb.unwinder.FrameId(self.graft.sp - 8, self.graft.onto[1]))
        for name, number in (("rsp", self.graft.sp), ("rip", self.graft.pc), ("rbp", self.graft.bp)):
            info.add_saved_register(name, gdb.Value(number).cast(frame.read_register(name).type))
        return info


_grafter = Grafter()
_threads: dict[int, int] = {}


@functools.cache
def _install() -> None:
    gdb.unwinder.register_unwinder(None, _grafter)
    gdb.events.cont.connect(lambda _: release())


def release() -> None:
    """Show the thread's own stack again."""
    _grafter.chosen = 0
    if _grafter.graft is not None:
        _grafter.graft, _grafter.hidden = None, 0
        gdb.invalidate_cached_frames()


def hidden() -> int:
    """How many of gdb's frames are not the selected goroutine's."""
    return _grafter.hidden


def chosen() -> int:
    return _grafter.chosen


@functools.cache
def is_go() -> bool:
    return gdb.lookup_global_symbol("runtime.allgs") is not None


@functools.cache
def constant(name: str) -> int | None:
    value = golang.variable(f"runtime.{name}")
    return None if value is None else int(value)


def number(value: gdb.Value) -> int:
    """The integer in a member that newer releases wrap in an atomic type."""
    return shapes.number_in(value, gdb.TYPE_CODE_INT)


def status(g: gdb.Value) -> int:
    return number(g["atomicstatus"]) & ~(constant("_Gscan") or 0)


def everyone() -> Iterator[tuple[int, gdb.Value]]:
    """The address and a copy of each live goroutine's structure."""
    if not is_go():
        raise shapes.Unshown("This process has no goroutines: it is not a Go program with debug info. Call threads_list.")
    pointers, memory = gdb.lookup_global_symbol("runtime.allgs").value(), Memory()
    start, kind = int(pointers["array"]), pointers["array"].type.target().strip_typedefs().target()
    for slot in range(start, start + 8 * int(pointers["len"]), 8):
        g = gdb.Value(memory.read(memory.word(slot), kind.sizeof), kind)
        if status(g) not in (constant("_Gdead"), constant("_Gdeadextra"), constant("_Gidle")):
            yield memory.word(slot), g


def find(goroutine: int) -> gdb.Value:
    for _, g in everyone():
        if int(g["goid"]) == goroutine:
            return g
    raise shapes.Unshown(f"Goroutine {goroutine} does not exist at this moment. Call goroutines_list to see those that do.")


def tid_of(g: gdb.Value) -> int:
    """The thread that runs it, or 0."""
    return int(g["m"]["procid"]) if int(g["m"]) else 0


def on_thread(tid: int) -> gdb.Value | None:
    """A pointer to the goroutine that a thread is running, or is running the runtime's code for."""
    m = golang.variable("runtime.allm") if is_go() else None
    if m is not None and tid in _threads:  # reading the whole list at every hit of a scan would be slow
        with contextlib.suppress(gdb.MemoryError):
            known = gdb.Value(_threads[tid]).cast(m.type)
            m = known if int(known["procid"]) == tid else m
    while m is not None and int(m):
        if int(m["procid"]) == tid:
            _threads[tid] = int(m)
            return m["curg"] if int(m["curg"]) else None
        m = m["alllink"]
    return None


def running(tid: int) -> int:
    g = on_thread(tid)
    return 0 if g is None else int(g["goid"])


def stack_holding(address: int, start: int, g: gdb.Value) -> Stack | None:
    if not int(g["stack"]["lo"]) <= address < int(g["stack"]["hi"]):
        return None
    return Stack(g=start, top=int(g["stack"]["hi"]), top_at=int(shapes.at(start, g.type)["stack"]["hi"].address))


def running_stack(address: int) -> Stack | None:
    """That of the selected thread's goroutine, if it holds the address."""
    g = on_thread(gdb.selected_thread().ptid[1])
    return None if g is None else stack_holding(address, int(g), g.dereference())


def stack_at(address: int) -> Stack | None:
    return next(filter(None, (stack_holding(address, *entry) for entry in everyone())), None) if is_go() else None


def registers_of(g: gdb.Value) -> tuple[int, int, int] | None:
    """Its saved sp, pc and bp, unless the selected thread is on its stack."""
    sp, tid = int(gdb.newest_frame().read_register("rsp")), gdb.selected_thread().ptid[1]
    if tid_of(g) == tid and int(g["stack"]["lo"]) <= sp < int(g["stack"]["hi"]):
        return None
    if int(g["syscallsp"]):
        return int(g["syscallsp"]), int(g["syscallpc"]), int(g["syscallbp"]) if shapes.has(g.type, "syscallbp") else 0
    # One that has not started yet stands at its function's first byte, and gdb looks just before a return address.
    unstarted = int(g["sched"]["pc"]) == int(g["startpc"])
    return (int(g["sched"]["sp"]), int(g["sched"]["pc"]) + unstarted, int(g["sched"]["bp"])) if int(g["sched"]["sp"]) else None


def enter(g: gdb.Value) -> None:
    """Make gdb's stack that of a goroutine."""
    _install()
    release()
    for thread in gdb.selected_inferior().threads():
        if thread.ptid[1] == tid_of(g):
            thread.switch()
    _grafter.chosen = int(g["goid"])
    if (saved := registers_of(g)) is None:
        return
    frame, count = gdb.newest_frame(), 1
    onto = int(frame.read_register("rsp")), int(frame.read_register("rip"))
    while frame.type() == gdb.INLINE_FRAME:
        frame, count = frame.older(), count + 1
    _grafter.graft, _grafter.hidden = Graft(onto, *saved), count
    gdb.invalidate_cached_frames()
