"""What changes from one look at a call to the next: its variables, the memory that it writes, and some expressions."""

import contextlib
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, TypedDict

import gdb

from . import calls, frames, inlines, languages, names, printers, routines, shapes, values

UNREADABLE = (gdb.error, RuntimeError, ValueError)
GONE = "<optimized out>"
RED_ZONE = 128
# So many bytes of an object are compared, and so many parts of it are reported.
MAX_OBJECT = 4096
MAX_PARTS = 8
# Further than this from a pointer, an element is taken to belong to something else.
MAX_INDEX = 1 << 24


class Store(TypedDict):
    address: int
    size: int
    thread_local: bool
    pc: int
    names: list[str]  # what its line mentions


class Seen(TypedDict):
    args: dict[str, str]
    changed: dict[str, str]
    wrote: dict[str, str]
    watched: dict[str, str]
    hidden: int


class Part(NamedTuple):
    """Some memory, with the type and the name that it has in the source."""

    name: str
    address: int
    kind: gdb.Type

    def text(self) -> str:
        return values.text(shapes.at(self.address, self.kind), values.BRIEF)

    def raw(self) -> bytes:
        return bytes(gdb.selected_inferior().read_memory(self.address, min(self.kind.sizeof, MAX_OBJECT)))

    def inside(self, start: int, end: int) -> Iterator["Part"]:
        """The members or elements that overlap some addresses. A library's object and a text have none."""
        kind = self.kind.strip_typedefs()
        if kind.code == gdb.TYPE_CODE_ARRAY and not calls.is_text(kind.target().strip_typedefs()) and (step := kind.target().sizeof):
            for i in range(max(0, start - self.address) // step, -(-min(end - self.address, kind.sizeof) // step)):
                yield Part(f"{self.whole()}[{i}]", self.address + i * step, kind.target())
        elif self.is_open():
            for member in shapes.fields_of(kind):
                at = self.address + (member.bitpos or 0) // 8
                if at < end and at + member.type.sizeof > start:
                    yield Part(self.name if member.is_base_class or not member.name else self.member(member.name), at, member.type)

    def is_open(self) -> bool:
        kind = self.kind.strip_typedefs()
        own = kind.code == gdb.TYPE_CODE_STRUCT and not kind.dynamic and not shapes.name_of(kind).startswith((*names.LIBRARY_TYPES, "[]", "&"))
        return own and kind.name != "string" and not any(member.bitsize for member in shapes.fields_of(kind))

    def whole(self) -> str:
        return f"({self.name})" if self.name.startswith("*") else self.name

    def member(self, name: str) -> str:
        return f"{self.name[1:]}{'->' if gdb.current_language() in ('c', 'c++') else '.'}{name}" if self.name.startswith("*") else f"{self.name}.{name}"

    def holds(self, start: int, end: int) -> bool:
        return self.address <= start and end <= self.address + self.kind.sizeof

    def narrowed(self, start: int, end: int) -> list["Part"]:
        """One instruction may write several neighbours."""
        if not (parts := list(itertools.islice(self.inside(start, end), MAX_PARTS + 1))) or len(parts) > MAX_PARTS:
            return [self]
        return [leaf for part in parts for leaf in part.narrowed(start, end)]

    def differences(self, old: bytes, new: bytes) -> Iterator["Part"]:
        if old == new:
            return
        differing = [at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b]
        parts = list(self.inside(self.address + differing[0], self.address + differing[-1] + 1)) if differing else []
        if not parts:
            yield self
        for part in parts:
            span = slice(part.address - self.address, part.address - self.address + part.kind.sizeof)
            yield from part.differences(old[span], new[span])


class Snapshot(NamedTuple):
    part: Part
    raw: bytes

    def changes(self) -> dict[str, str]:
        with contextlib.suppress(*UNREADABLE):
            return {part.name: part.text() for part in itertools.islice(self.part.differences(self.raw, self.part.raw()), MAX_PARTS)}
        return {}


def snapshot(name: str, value: gdb.Value) -> Snapshot | None:
    with contextlib.suppress(*UNREADABLE):
        if value.address is not None:
            part = Part(name, int(value.address), value.type)
            return Snapshot(part, part.raw())
    return None


def pointee(name: str, value: gdb.Value) -> Part | None:
    kind = value.type.strip_typedefs()
    if kind.code not in (gdb.TYPE_CODE_PTR, gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF) or value.is_optimized_out:
        return None
    target = value.referenced_value()
    if shapes.code_of(target) in (gdb.TYPE_CODE_VOID, gdb.TYPE_CODE_FUNC) or not target.type.sizeof:
        return None
    if target.address is None or not int(target.address):  # an optimiser may keep what a pointer leads to in a register
        return None
    return Part(f"*{name}" if kind.code == gdb.TYPE_CODE_PTR else name, int(target.address), target.type)


def with_numbers(expression: str) -> str:
    """A subscript's variable has often moved on by the time that the write is shown."""

    def number(subscript: re.Match[str]) -> str:
        index = values.parse(subscript[1])
        return f"[{int(index)}]" if shapes.code_of(index) == gdb.TYPE_CODE_INT else subscript[0]

    return re.sub(r"\[([^][]+)\]", number, expression)


def neighbour(name: str, value: gdb.Value, start: int) -> Part | None:
    """The element at an address, counted from a pointer or from the start of a container."""
    if (first := pointee(name, value)) is not None and shapes.code_of(value) == gdb.TYPE_CODE_PTR:
        index = (start - first.address) // first.kind.sizeof
        return Part(f"{name}[{index}]", first.address + index * first.kind.sizeof, first.kind) if 0 <= index < MAX_INDEX else None
    found = languages.container_in(value)
    if found is None or found.key is not None or not found.count or not found.element.sizeof:
        return None
    index = (start - next(found.slots(0))[1]) // found.element.sizeof
    address = next(found.slots(index))[1] if 0 <= index < found.count else 0
    return Part(f"{name}[{index}]", address, found.element) if 0 <= start - address < found.element.sizeof else None


@dataclass
class Write:
    """A store of the call's own. A name counts only if it leads to the very address, before the line ran or after."""

    start: int
    end: int
    store: Store
    holder: Part | None = None
    element: Part | None = None

    def find_name(self) -> None:
        holders, elements = [], []
        for name in self.store["names"] if self.holder is None else ():
            with contextlib.suppress(*UNREADABLE, StopIteration):
                value = shapes.dereferenced(values.parse(name))
                name = with_numbers(name)
                holders += [Part(name, int(value.address or 0), value.type), pointee(name, value)]
                elements.append(neighbour(name, value, self.start))
        fitting = [part for part in holders if part and part.holds(self.start, self.end)]
        if fitting:
            self.holder = min(fitting, key=lambda part: part.kind.sizeof)
        if not self.element and (near := [part for part in elements if part]):
            self.element = min(near, key=lambda part: int(part.name.rpartition("[")[2][:-1]))

    def parts(self) -> list[Part]:
        if self.holder is not None and not (self.element and self.element.name == f"{self.holder.name[1:]}[0]" and not self.holder.is_open()):
            return self.holder.narrowed(self.start, self.end)
        if self.element is not None:
            base, _, index = self.element.name[:-1].rpartition("[")
            step = self.element.kind.sizeof
            run = itertools.islice(enumerate(range(self.element.address, self.end, step), int(index)), MAX_PARTS)
            return [leaf for i, at in run for leaf in Part(f"{base}[{i}]", at, self.element.kind).narrowed(self.start, self.end)]
        # What is left in Go, and in a library's inlined code, is bookkeeping.
        path = routines.path_of(gdb.find_pc_line(self.store["pc"]).symtab)
        if path.endswith(".go") or not routines.is_user(path, ""):
            return []
        integer, size = gdb.selected_inferior().architecture().integer_type, self.end - self.start
        kind = integer(8 * size) if size in (2, 4, 8) else integer(8, False).array(min(size, MAX_OBJECT) - 1)
        return [Part(names.global_name(self.start, size) or f"{size} bytes at {self.start:#x}", self.start, kind)]


class Local(NamedTuple):
    text: str | None  # None until its declaration has run
    memory: Snapshot | None


@dataclass
class Observer:
    watch: list[str]
    fresh: bool = True
    locals: dict[tuple[str, int], Local] = field(default_factory=dict)
    visible: set[tuple[str, int]] = field(default_factory=set)
    watched: dict[str, str] = field(default_factory=dict)
    pointees: dict[str, Snapshot] = field(default_factory=dict)
    writes: list[Write] = field(default_factory=list)

    def look_at_memory(self, in_frame: bool) -> dict[str, str]:
        wrote: dict[str, str] = {}
        for write in self.writes:
            with contextlib.suppress(*UNREADABLE):
                if in_frame:
                    write.find_name()
                wrote |= {part.name: part.text() for part in write.parts()}
        for name, before in self.pointees.items():
            # The first element that a pointer leads to goes by two names.
            wrote |= {part: text for part, text in before.changes().items() if part != f"*{name}" or f"{name}[0]" not in wrote}
        return wrote

    def look_at_locals(self, real: gdb.Frame, ran: list[int], seen: Seen) -> None:
        self.pointees, own = {}, own_memory(real)
        visible, self.visible = self.visible, set()
        for name, symbol, line in variables(real):
            with contextlib.suppress(*UNREADABLE):
                value = values.value_of(symbol, real)
                declared = symbol.is_argument or not symbol.needs_frame or not 0 < line <= symbol.line or symbol.line in ran
                known = self.locals.get((name, symbol.line)) if declared or (name, symbol.line) in visible else None
                self.visible.add((name, symbol.line))
                now = Local(values.text(value, values.BRIEF) if declared or (known and known.text) else None, snapshot(name, value))
                if self.fresh and symbol.is_argument and "::" not in name:
                    seen["args"][name] = now.text or ""
                elif now.text == GONE:
                    continue
                elif now.text is not None and (symbol.needs_frame or known) and not self.fresh:
                    seen["changed"] |= changes(name, known, now, symbol.line in ran)
                self.locals[name, symbol.line] = now
                if now.text and (target := pointee(name, value)) and target.address not in own and not calls.is_text(target.kind.strip_typedefs()):
                    self.pointees[name] = Snapshot(target, target.raw())

    def look_at_watched(self, scopes: list[gdb.Frame]) -> dict[str, str]:
        changed = {}
        for expression in self.watch:
            text = evaluate(expression, scopes)
            out_of_sight = text == GONE or text.startswith("<No symbol")
            if expression not in self.watched or (text != self.watched[expression] and not out_of_sight):
                changed[expression] = self.watched[expression] = text
        return changed

    def expect(self, real: gdb.Frame, stores: list[Store]) -> None:
        self.writes, own = [], own_memory(real)
        for store in stores:
            start = (store["address"] + (int(real.read_register("fs_base")) if store["thread_local"] else 0)) % 2**64
            if start not in own:
                self.writes.append(Write(start, start + store["size"], store))
                self.writes[-1].find_name()


def changes(name: str, known: Local | None, now: Local, just_declared: bool) -> dict[str, str]:
    """A declaration with no initialiser leaves the garbage that was there, which is no change."""
    if known is None or known.text is None:
        untouched = known and known.memory and now.memory and known.memory.raw == now.memory.raw
        return {} if untouched and not just_declared else {name: now.text or ""}
    if known.text != now.text:
        return {name: now.text or ""}
    # A long value's text is cut short.
    return known.memory.changes() if known.memory and "..." in known.text else {}


def own_memory(real: gdb.Frame) -> range:
    return range(int(real.read_register("sp")) - RED_ZONE, calls.caller_of(real)[0])


def variables(real: gdb.Frame) -> Iterator[tuple[str, gdb.Symbol, int]]:
    """Each with the line that its function is at. Those of the user's inlined functions are named function::variable."""
    address = real.pc() - routines.has_called(real)
    links = routines.links_at(address)
    block, library = gdb.block_for_pc(address), frames.library_at(address)
    for link in links:
        visible: dict[str, gdb.Symbol] = {}
        while block is not None:
            visible = {s.name: s for s in block if (s.is_variable or s.is_argument) and not s.name.startswith(values.COMPILERS_OWN)} | visible
            inner, block = block, block.superblock
            if inner.function is not None:
                break
        if link is links[-1] or routines.is_user(routines.path_of(link.symtab), library):
            prefix = "" if link is links[-1] else f"{inlines.name_of(link.block)}::"
            yield from ((prefix + name.removeprefix("&"), symbol, link.line) for name, symbol in visible.items())


def evaluate(expression: str, scopes: list[gdb.Frame]) -> str:
    failures = []
    for frame in scopes:
        frame.select()
        try:
            return values.text(values.parse(expression), values.BRIEF)
        except UNREADABLE as error:
            failures.append(GONE if "optimized out" in str(error) else f"<{error}>")
    scopes[0].select()
    return next((text for text in failures if not text.startswith("<No symbol")), failures[0])


def scopes_from(level: int) -> list[gdb.Frame]:
    """The frames of one real call, innermost first, without a library's inlined ones."""
    found: list[gdb.Frame] = []
    for frame in itertools.islice(frames.walk(), level, None):
        if frame.type() != gdb.INLINE_FRAME:
            return [*found, frame]
        if frames.describe(frame)["user"]:
            found.append(frame)
    raise ValueError("The call is not on the stack.")


_observers: list[Observer] = []


def begin(watch: list[str]) -> None:
    _observers[:] = [Observer(watch)]


def look(level: int, function: str, ran: list[int], stores: list[Store]) -> Seen:
    """Reports what the lines that ran since the last look changed, and prepares for the stores up to the next. Level -1 is for a call that is over."""
    observer, seen = _observers[0], Seen(args={}, changed={}, wrote={}, watched={}, hidden=0)
    if level < 0:
        seen["wrote"] = observer.look_at_memory(in_frame=False)
        return seen
    scopes = scopes_from(level)
    scopes[0].select()
    printers.load(scopes[-1].language())
    wrote = observer.look_at_memory(in_frame=True)
    observer.look_at_locals(scopes[-1], ran, seen)
    seen["wrote"] = {name: text for name, text in wrote.items() if name not in seen["changed"]}
    seen["watched"] = observer.look_at_watched(scopes)
    scopes[0].select()
    observer.expect(scopes[-1], stores)
    observer.fresh, seen["hidden"] = False, inlines.hidden_at(scopes[-1].pc(), function)
    return seen


def arguments(function: str) -> Seen:
    """Those of a function, real or inlined, that begins here."""
    real, seen = scopes_from(0)[-1], Seen(args={}, changed={}, wrote={}, watched={}, hidden=0)
    printers.load(real.language())
    for block in itertools.islice((block for block in inlines.blocks_at(real.pc()) if inlines.name_of(block) == function), 1):
        found = (values.variable(s, real, 0) for s in block if s.is_argument and not s.name.startswith(values.COMPILERS_OWN))
        seen["args"] = {v["name"]: v.get("value") or f"<{v.get('error')}>" for v in found}
    seen["hidden"] = inlines.hidden_at(real.pc(), function)
    return seen
