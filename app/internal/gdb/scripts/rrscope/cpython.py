"""CPython's objects. Distributions strip the interpreter, so these are its layouts, which a minor release never changes."""

import contextlib
import functools
import re
import struct
from collections.abc import Iterator

import gdb

from . import shapes
from .shapes import Container, Key, Memory, Slot

REFERENCES, TYPE, SIZE, ITEMS = 0, 8, 16, 24
TYPE_NAME, TYPE_FLAGS = 24, 168
# A type's flags say which of these it is or derives from.
BASES = {1 << 24: "int", 1 << 25: "list", 1 << 26: "tuple", 1 << 27: "bytes", 1 << 28: "str", 1 << 29: "dict", 1 << 31: "type"}
BRACKETS = {"list": "[]", "tuple": "()", "dict": "{}", "set": "{}", "frozenset": "{}"}
OBJECT_TYPE = re.compile(r"_object$|_typeobject$|_longobject$|Py\w*Object$")
MAX_DIGITS = 400


def symbol(name: str) -> int:
    with gdb.with_parameter("language", "c"), contextlib.suppress(gdb.error):
        return int(gdb.parse_and_eval(f"(unsigned long) &{name}", global_context=True))
    return 0


@functools.cache
def minor_version() -> int:
    """Py_Version came with 3.11, and PyAIter_Check with 3.10. 9 stands for any earlier release."""
    if address := symbol("Py_Version"):
        return Memory().word(address + 2, 1)
    return 10 if symbol("PyAIter_Check") else 9


class Heap:
    def __init__(self, memory: Memory | None = None) -> None:
        self.memory = memory or Memory()
        self.word = self.memory.word
        self.minor = minor_version()

    def type_name(self, kind: int) -> str:
        start, name = self.word(kind + TYPE_NAME), b""
        while len(name) < 200 and (byte := self.memory.read(start + len(name), 1)) != b"\0":
            name += byte
        return name.decode(errors="replace")

    def kind(self, address: int) -> str:
        """The built-in type whose layout an object has, else its type's name, or "" if it is no object."""
        with contextlib.suppress(gdb.MemoryError):
            kind = self.word(address + TYPE)
            if self.word(self.word(kind + TYPE) + TYPE_FLAGS) & 1 << 31:
                flags = self.word(kind + TYPE_FLAGS)
                return next((name for flag, name in BASES.items() if flags & flag), "") or self.type_name(kind)
        return ""

    def integer(self, address: int) -> int:
        size = self.word(address + SIZE, signed=True)
        if self.minor >= 12:
            size = (size >> 3) * (1 - (size & 3))
        if abs(size) > MAX_DIGITS:
            raise shapes.Unshown(f"That integer has about {abs(size) * 9} digits. examine_memory shows them, 30 bits to a word.")
        total = sum(self.word(address + ITEMS + 4 * i, 4) << 30 * i for i in range(abs(size)))
        return -total if size < 0 else total

    def string(self, address: int, most: int = 1 << 20) -> str:
        state, length = self.word(address + 32, 1), min(self.word(address + SIZE), most)
        width, compact, is_ascii = state >> 2 & 7, state & 32, state & 64
        short, long = (40, 56) if self.minor >= 12 else (48, 72)
        start = address + (short if is_ascii else long) if compact else self.word(address + long)
        return self.memory.read(start, length * width).decode({1: "latin-1", 2: "utf-16-le"}.get(width, "utf-32-le"), "replace")

    def data(self, address: int, most: int = 1 << 20) -> bytes:
        return self.memory.read(address + 32, min(self.word(address + SIZE), most))

    def dict_slots(self, address: int) -> Iterator[Slot]:
        keys, values = self.word(address + 32), self.word(address + 40)
        if self.minor >= 11:
            entries, count = keys + 32 + (1 << self.word(keys + 9, 1)), self.word(keys + 24)
            size, key = (16, 0) if self.word(keys + 10, 1) else (24, 8)  # only general keys are stored with their hash
        else:
            slots, count, size, key = self.word(keys + 8), self.word(keys + 32), 24, 8
            entries = keys + 40 + slots * (1 if slots <= 0xFF else 2 if slots <= 0xFFFF else 4)
        for i in range(count):
            held = values + 8 * (i + (self.minor >= 13)) if values else entries + i * size + key + 8
            if self.word(held):
                yield entries + i * size + key, held

    def set_slots(self, address: int) -> Iterator[Slot]:
        table = self.word(address + 40)
        for entry in range(table, table + 16 * (self.word(address + 32) + 1), 16):
            if self.word(entry) and self.word(entry + 8, signed=True) != -1:
                yield 0, entry

    def contents(self, address: int, pointer: gdb.Type) -> Container | None:
        match kind := self.kind(address):
            case "list":
                return shapes.run(kind, self.word(address + SIZE), pointer, self.word(address + ITEMS))
            case "tuple":
                return shapes.run(kind, self.word(address + SIZE), pointer, address + (32 if self.minor >= 14 else ITEMS))
            case "dict":
                return Container(kind, self.word(address + SIZE), pointer, shapes.skipping(lambda: self.dict_slots(address)), pointer)
            case "set" | "frozenset":
                return Container(kind, self.word(address + ITEMS), pointer, shapes.skipping(lambda: self.set_slots(address)))
        return None


class Writer(Heap):
    """Writes an object as repr would, within a budget of elements for the whole of it."""

    def __init__(self, elements: int, characters: int) -> None:
        super().__init__()
        self.elements, self.characters = elements, characters

    def text(self, address: int, depth: int) -> str:
        try:
            return self.live(address, depth) if address else "NULL"
        except (gdb.MemoryError, shapes.Unshown):
            return f"<unreadable object at {address:#x}>"

    def live(self, address: int, depth: int) -> str:
        if not (kind := self.kind(address)):
            return f"<no Python object is at {address:#x}: it was freed, or the pointer is wrong>"
        name = self.type_name(self.word(address + TYPE))
        if not self.word(address + REFERENCES):
            return f"<freed {name} at {address:#x}: its reference count is 0>"
        match kind:
            case "NoneType":
                return "None"
            case "int":
                return str(bool(self.integer(address)) if name == "bool" else self.integer(address))
            case "float":
                return repr(struct.unpack("d", self.memory.read(address + 16, 8))[0])
            case "str" | "bytes":
                read = self.string if kind == "str" else self.data
                return repr(read(address, self.characters)) + "..." * (self.word(address + SIZE) > self.characters)
            case "type":
                return f"<class {self.type_name(address)!r}>"
        found = self.contents(address, gdb.lookup_type("void").pointer())
        if found is None:
            return f"<{name} object at {address:#x}>"
        text = self.bracketed(found, depth)
        return text if name == kind and kind != "frozenset" else f"{name}({text})"

    def bracketed(self, found: Container, depth: int) -> str:
        shown: list[str] = []
        for key, held in found.slots(0):
            if depth <= 0 or self.elements <= 0 or len(shown) == found.count:
                break
            self.elements -= 1
            label = "" if found.key is None else self.text(self.word(key), depth - 1) + ": "
            shown.append(label + self.text(self.word(held), depth - 1))
        if found.title == "set" and not found.count:
            return "set()"
        body = ", ".join(shown + ["..."] * (len(shown) < found.count)) + "," * (found.title == "tuple" and found.count == len(shown) == 1)
        return BRACKETS[found.title][0] + body + BRACKETS[found.title][1]


def is_object(value: gdb.Value) -> bool:
    kind = value.type.strip_typedefs()
    if kind.code != gdb.TYPE_CODE_PTR:
        return False
    target = kind.target().unqualified()
    named = OBJECT_TYPE.match(target.name or "") and target.strip_typedefs().code == gdb.TYPE_CODE_STRUCT
    return bool(named) and (shapes.has(target, "ob_type") or shapes.has(target, "ob_base") or shapes.has(target, "_base"))


def object_type() -> gdb.Type:
    with contextlib.suppress(gdb.error):
        return gdb.lookup_type("PyObject").pointer()
    raise shapes.Unshown("No debug info describes PyObject. Build the extension with -g; backtrace with full shows Python's variables without it.")


def container(value: gdb.Value) -> Container | None:
    if not is_object(value) or not int(value):
        return None
    heap = Heap()
    if heap.kind(int(value)) and not heap.word(int(value) + REFERENCES):
        raise shapes.Unshown("That object has been freed: its reference count is 0. value_history on its ob_refcnt shows by whom.")
    return heap.contents(int(value), object_type())


def key_of(value: gdb.Value, memory: Memory) -> Key | None:
    if not is_object(value):
        return None
    heap, address = Heap(memory), int(value)
    match heap.kind(address):
        case "int":
            return heap.integer(address)
        case "str":
            return heap.string(address).encode(errors="replace")
        case "bytes":
            return heap.data(address)
    return None


def length(value: gdb.Value) -> int | None:
    """Of a str or a bytes."""
    return Heap().word(int(value) + SIZE) if is_object(value) and Heap().kind(int(value)) in ("str", "bytes") else None
