"""The list of goroutines: where each is, and what it waits for."""

import contextlib
import functools
import itertools
from collections.abc import Iterator
from typing import TypedDict

import gdb

from . import code, frames, golang, goroutines, names, shapes
from .shapes import Memory

STATES = {"_Grunnable": "runnable", "_Grunning": "running", "_Gsyscall": "syscall", "_Gwaiting": "waiting", "_Gpreempted": "runnable"}
STACK_SHOWN = 8
MAX_CASES = 16
MAX_DEPTH = 200
# How many different stacks are unwound for one page.
MAX_STACKS = 100


class Goroutine(TypedDict):
    id: int
    state: str
    reason: str
    tid: int
    parent: int
    created: frames.Frame | None
    frames: list[frames.Frame]
    # What it is blocked on, by name where it has one.
    objects: list[str]
    mutex: int
    readers: int
    timed: bool


class Census(TypedDict):
    goroutines: list[Goroutine]
    total: int
    system: int


@functools.cache
def is_system(start: int) -> bool:
    """The runtime's own, which its tracebacks leave out too."""
    block = code.function_block(start)
    name = block.function.name if block else ""
    return name.startswith(("runtime.", "unique.")) and name != "runtime.main"


@functools.cache
def reason_of(number: int) -> str:
    reasons = golang.variable("runtime.waitReasonStrings")
    span = None if reasons is None else golang.string(reasons[number])
    return Memory().read(*span).decode() if span else ""


def pointer_in(value: gdb.Value) -> int:
    """Newer releases hide some pointers from the collector, in a struct that keeps the number."""
    return goroutines.number(value) if shapes.fields_of(value.type) else int(value)


def sleepers() -> Iterator[gdb.Value]:
    """The runtime's record of each goroutine that waits on a semaphore, which is what sync's types are made of."""
    table, memory = golang.variable("runtime.semtable"), Memory()
    if table is None:
        return
    table = gdb.Value(memory.read(int(table.address), table.type.sizeof), table.type)
    pending = [table[i]["root"]["treap"] for i in range(table.type.strip_typedefs().range()[1] + 1)]
    seen = {0}
    while pending:
        if int(node := pending.pop()) not in seen:
            seen.add(int(node))
            yield node
            pending += [node["prev"], node["next"], node["waitlink"]]


def channels_of(g: gdb.Value) -> Iterator[gdb.Value]:
    waiting, kind = g["waiting"], golang.find_type("runtime.hchan")
    while int(waiting) and kind is not None:
        if address := pointer_in(waiting["c"]):
            yield shapes.at(address, kind)
        waiting = waiting["waitlink"]


def lock_words(semaphore: int, reason: str) -> tuple[int, int]:
    """The addresses of the Mutex that is in the way, and of an RWMutex's count of readers. A reader waits for the writers' Mutex."""
    mutex, both = golang.find_type("internal/sync.Mutex") or golang.find_type("sync.Mutex"), golang.find_type("sync.RWMutex")
    if mutex and reason == "sync.Mutex.Lock":
        return semaphore - shapes.offset(mutex, "sema"), 0
    if not both or not reason.startswith("sync.RWMutex."):
        return 0, 0
    reads = reason.endswith("RLock")
    start = semaphore - shapes.offset(both, "readerSem" if reads else "writerSem")
    return start + shapes.offset(both, "w") if reads else 0, start + shapes.offset(both, "readerCount")


def return_addresses(g: gdb.Value) -> tuple[int, ...]:
    """Of a parked goroutine, by its frame pointers. There are none if they do not lead to the top of its stack."""
    found, frame, memory = [int(g["sched"]["pc"])], int(g["sched"]["bp"]), Memory()
    low, high = int(g["stack"]["lo"]), int(g["stack"]["hi"])
    while low <= frame < high and len(found) < MAX_DEPTH:
        found.append(memory.word(frame + 8))
        frame = memory.word(frame)
    return tuple(found) if not frame and len(found) > 1 else ()


class Describer:
    """A pool's goroutines mostly wait in the same calls for the same thing, and gdb need look at only one of them."""

    def __init__(self) -> None:
        self.known: dict[tuple[tuple[int, ...], tuple[int, ...]], tuple[list[frames.Frame], list[str]]] = {}
        self.place_of = functools.cache(code.place_of)
        self.semaphores: dict[int, int] = {}
        with contextlib.suppress(gdb.error):  # the table is being changed: the list then lacks only the locks' names
            self.semaphores = {int(node["g"]["goid"]): pointer_in(node["elem"]) for node in sleepers()}

    def describe(self, g: gdb.Value) -> Goroutine:
        status, goroutine = goroutines.status(g), int(g["goid"])
        state = next((word for name, word in STATES.items() if goroutines.constant(name) == status), "waiting")
        waits, tid = state == "waiting", goroutines.tid_of(g)
        reason = reason_of(int(g["waitreason"])) if waits else ""
        channels = list(itertools.islice(channels_of(g), MAX_CASES)) if waits else []
        semaphore = self.semaphores.get(goroutine, 0) if waits else 0
        addresses = (semaphore,) if semaphore else tuple(int(c.address) for c in channels)
        key = return_addresses(g) if waits and not tid else (), addresses
        if not key[0] or key not in self.known:
            self.known[key] = look_at(g, addresses, bool(semaphore))
        mutex, readers = lock_words(semaphore, reason) if semaphore else (0, 0)
        return Goroutine(
            id=goroutine, state=state, reason=reason, tid=tid,
            parent=int(g["parentGoid"]) if "parentGoid" in g.type.strip_typedefs() else 0,
            created=self.place_of(int(g["gopc"]) - 1) if goroutine != 1 and int(g["gopc"]) else None,
            frames=self.known[key][0], objects=self.known[key][1], mutex=mutex, readers=readers,
            timed=reason == "sleep" or any("timer" in c.type.strip_typedefs() and bool(int(c["timer"])) for c in channels),
        )  # fmt: skip


def look_at(g: gdb.Value, addresses: tuple[int, ...], is_lock: bool) -> tuple[list[frames.Frame], list[str]]:
    """Its frames to a little beyond the user's own, and its names for what it waits on."""
    goroutines.enter(g)
    stack = frames.to_user()
    stack += [frames.describe(frame) for frame in itertools.islice(frames.walk(), len(stack), len(stack) + STACK_SHOWN)]
    return stack, [(names.name_of(address, 4) if is_lock else names.channel_name(address)) or hex(address) for address in addresses]


def page(first: int, count: int, system: bool) -> Census:
    """In order of id, with the runtime's own last if they are wanted. A page ends early rather than take long."""
    before = frames.selection()
    listed = sorted(((is_system(int(g["startpc"])), int(g["goid"]), g) for _, g in goroutines.everyone()), key=lambda entry: entry[:2])
    wanted, describer, found = [g for own, _, g in listed if system or not own], Describer(), []
    try:
        for g in wanted[first : first + count]:
            found.append(describer.describe(g))
            if len(describer.known) >= MAX_STACKS:
                break
    finally:
        frames.select(**before)
    return Census(goroutines=found, total=len(wanted), system=len(listed) - len(wanted))
