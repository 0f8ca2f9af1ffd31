"""The list of goroutines: where each is, and what it waits for."""

import contextlib
import itertools
from collections.abc import Iterator
from typing import TypedDict

import gdb

from . import code, frames, golang, goroutines, names, shapes
from .shapes import Memory

STATES = {"_Grunnable": "runnable", "_Grunning": "running", "_Gsyscall": "syscall", "_Gwaiting": "waiting", "_Gpreempted": "runnable"}
STACK_SHOWN = 8
MAX_CASES = 16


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
    timed: bool


class Census(TypedDict):
    goroutines: list[Goroutine]
    total: int
    system: int


def is_system(g: gdb.Value) -> bool:
    """The runtime's own, which its tracebacks leave out too."""
    block = code.function_block(int(g["startpc"]))
    name = block.function.name if block else ""
    return name.startswith(("runtime.", "unique.")) and name != "runtime.main"


def reason_of(g: gdb.Value) -> str:
    reasons = golang.variable("runtime.waitReasonStrings")
    span = None if reasons is None else golang.string(reasons[int(g["waitreason"])])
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


def mutex_around(semaphore: int, reason: str) -> int:
    kind = golang.find_type("internal/sync.Mutex") or golang.find_type("sync.Mutex")
    return semaphore - shapes.offset(kind, "sema") if semaphore and kind and reason == "sync.Mutex.Lock" else 0


def describe(g: gdb.Value, semaphores: dict[int, int]) -> Goroutine:
    state = next((word for name, word in STATES.items() if goroutines.constant(name) == goroutines.status(g)), "waiting")
    result = Goroutine(
        id=int(g["goid"]), state=state, reason=reason_of(g) if state == "waiting" else "", tid=goroutines.tid_of(g),
        parent=int(g["parentGoid"]) if shapes.has(g.type, "parentGoid") else 0,
        created=code.place_of(int(g["gopc"]) - 1) if int(g["goid"]) != 1 and int(g["gopc"]) else None,
        frames=[], objects=[], mutex=0, timed=False,
    )  # fmt: skip
    goroutines.enter(g)
    result["frames"] = frames.to_user()
    outer = itertools.islice(frames.walk(), len(result["frames"]), len(result["frames"]) + STACK_SHOWN)
    result["frames"] += [frames.describe(frame) for frame in outer]
    if state != "waiting":
        return result
    channels = list(itertools.islice(channels_of(g), MAX_CASES))
    result["timed"] = result["reason"] == "sleep" or any(shapes.has(c.type, "timer") and bool(int(c["timer"])) for c in channels)
    result["objects"] = [names.channel_name(int(c.address)) or hex(int(c.address)) for c in channels]
    if semaphore := semaphores.get(result["id"], 0):
        result["objects"], result["mutex"] = [names.name_of(semaphore, 4) or hex(semaphore)], mutex_around(semaphore, result["reason"])
    return result


def page(first: int, count: int, system: bool) -> Census:
    """In order of id, with the runtime's own last if they are wanted."""
    before = frames.selection()
    listed = sorted(((is_system(g), int(g["goid"]), g) for _, g in goroutines.everyone()), key=lambda entry: entry[:2])
    wanted = [g for own, _, g in listed if system or not own]
    semaphores: dict[int, int] = {}
    with contextlib.suppress(gdb.error):  # the table is being changed: the list then lacks only the locks' names
        semaphores = {int(node["g"]["goid"]): pointer_in(node["elem"]) for node in sleepers()}
    try:
        found = [describe(g, semaphores) for g in wanted[first : first + count]]
    finally:
        frames.select(**before)
    return Census(goroutines=found, total=len(wanted), system=len(listed) - len(wanted))
