"""The Python calls that the selected thread is in."""

import contextlib
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple, TypedDict

import gdb

from . import cpython, shapes

LIBRARY = re.compile(r"/lib/python3[.\d]*/|/(site|dist)-packages/|^<frozen ")
MAX_LINKS = 10_000


class Layout(NamedTuple):
    """Offsets within the runtime, an interpreter, a thread state, a frame and a code object."""

    interpreters: int
    next_interpreter: int
    threads: int
    thread_id: int
    top_frame: tuple[int, ...]
    caller: int
    code: int
    instruction: int
    variables: int
    file: int
    first_line: int
    lines: int
    names: int
    bytecode: int


LAYOUTS = {
    10: Layout(32, 0, 8, 176, (24,), 24, 32, 96, 352, 104, 40, 120, 72, 0),
    11: Layout(40, 0, 16, 152, (56, 8), 48, 32, 56, 72, 112, 72, 136, 96, 184),
    12: Layout(40, 0, 72, 136, (56, 0), 8, 0, 56, 72, 112, 68, 136, 96, 192),
    13: Layout(0, 0, 0, 152, (72,), 8, 0, 56, 72, 112, 68, 136, 96, 200),
}
NEXT_THREAD = 8


class Variable(TypedDict):
    name: str
    value: str


class Frame(TypedDict):
    function: str
    file: str
    line: int
    user: bool
    locals: list[Variable]


class Stack(TypedDict):
    frames: list[Frame]
    note: str


def varints(table: bytes) -> Iterator[int]:
    number = shift = 0
    for byte in table:
        number, shift = number | (byte & 63) << shift, shift + 6
        if not byte & 64:
            yield number
            number = shift = 0


def line_steps(table: bytes, minor: int) -> Iterator[tuple[int, int]]:
    """Each entry of a line table: the bytes of code that it covers, and how far the line moves before them."""
    if minor == 10:
        for size, step in zip(table[::2], table[1::2]):
            yield size, 0 if step == 128 else step - 256 * (step > 127)
        return
    for entry in re.findall(rb"[\x80-\xff][\x00-\x7f]*", table):
        form, step = entry[0] >> 3 & 15, 0
        if form in (13, 14):
            step = next(varints(entry[1:]))
            step = -(step >> 1) if step & 1 else step >> 1
        yield 2 * ((entry[0] & 7) + 1), form - 10 if 10 <= form <= 12 else step


class Interpreter(cpython.Heap):
    def __init__(self, runtime: int) -> None:
        super().__init__()
        if self.minor not in LAYOUTS:
            raise shapes.Unshown("Python's own frames can be read only in releases 3.10 to 3.13. Its traceback may be in output.")
        self.runtime, self.layout = runtime, LAYOUTS[self.minor]
        if self.minor == 13:  # the runtime starts with a table of offsets for debuggers
            if self.word(runtime + 16):
                raise shapes.Unshown("The frames of a free-threaded Python cannot be read. Its traceback may be in output.")
            self.layout = self.layout._replace(
                interpreters=self.word(runtime + 40), next_interpreter=self.word(runtime + 64), threads=self.word(runtime + 72)
            )

    def chain(self, address: int, link: int) -> Iterator[int]:
        for _ in range(MAX_LINKS):
            if not address:
                return
            yield address
            address = self.word(address + link)

    def frames(self) -> Iterator[tuple[int, int]]:
        """Each frame with its code object. A thread's id is its pthread_t, which is its thread pointer."""
        at, wanted = self.layout, int(gdb.newest_frame().read_register("fs_base"))
        for interpreter in self.chain(self.word(self.runtime + at.interpreters), at.next_interpreter):
            for top in self.chain(self.word(interpreter + at.threads), NEXT_THREAD):
                if self.word(top + at.thread_id) != wanted:
                    continue
                for link in at.top_frame:
                    top = top and self.word(top + link)
                for frame in self.chain(top, at.caller):
                    code = self.word(frame + at.code)
                    if self.kind(code) == "code" and self.string(self.word(code + at.file)) != "<shim>":
                        yield frame, code

    def line(self, frame: int, code: int) -> int:
        at = self.layout
        if self.minor == 10:
            place = 2 * self.word(frame + at.instruction, 4, signed=True)
        else:
            place = self.word(frame + at.instruction) - code - at.bytecode
        line = self.word(code + at.first_line, 4)
        for size, step in line_steps(self.data(self.word(code + at.lines)), self.minor) if place >= 0 else ():
            line, place = line + step, place - size
            if place < 0:
                break
        return line

    def variables(self, frame: int, code: int) -> Iterator[tuple[str, int]]:
        """The name of each variable that has a value, and the address of the pointer to that."""
        names = self.word(code + self.layout.names)
        for i in range(self.word(names + cpython.SIZE)):
            slot = frame + self.layout.variables + 8 * i
            if self.word(slot) and self.kind(self.word(slot)) == "cell":
                slot = self.word(slot) + 16
            if self.word(slot):
                yield self.string(self.word(names + cpython.ITEMS + 8 * i)), slot

    def describe(self, frame: int, code: int, with_locals: bool) -> Frame:
        file, function = (self.string(self.word(code + self.layout.file + 8 * i)) for i in range(2))
        user = not LIBRARY.search(file)
        shown = [
            Variable(name=name, value=cpython.Writer(12, 200).text(self.word(slot), 3))
            for name, slot in (self.variables(frame, code) if with_locals and user else ())
            if not name.startswith(("@", "."))  # pytest's and the compiler's own
        ]
        return Frame(function=function, file=file, line=self.line(frame, code), user=user, locals=shown)


def interpreter() -> Interpreter | None:
    runtime = cpython.symbol("_PyRuntime")
    return Interpreter(runtime) if runtime else None


def stack(count: int, with_locals: bool) -> Stack:
    result = Stack(frames=[], note="")
    try:
        if python := interpreter():
            for frame, code in itertools.islice(python.frames(), count):
                result["frames"].append(python.describe(frame, code, with_locals))
    except shapes.Unshown as error:
        result["note"] = str(error)
    except gdb.MemoryError:
        result["note"] = "The rest of Python's frames cannot be read: their memory is damaged. Try an earlier moment."
    return result


def variable(name: str) -> gdb.Value | None:
    """A variable of the newest Python call."""
    with contextlib.suppress(gdb.error, shapes.Unshown):
        if python := interpreter():
            for frame, code in itertools.islice(python.frames(), 1):
                slot = dict(python.variables(frame, code)).get(name)
                return None if slot is None else shapes.at(slot, cpython.object_type())
    return None
