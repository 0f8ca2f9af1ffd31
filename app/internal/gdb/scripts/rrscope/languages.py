"""What a value is, whichever language it comes from."""

import itertools
from collections.abc import Callable, Iterator
from typing import TypeVar

import gdb

from . import cpython, cxx, golang, rust, shapes
from .shapes import Container, Key, Memory, Span

MAX_TEXT = 1 << 20
MAX_LAYERS = 12

T = TypeVar("T")


def first(value: gdb.Value, *readers: Callable[[gdb.Value], T | None]) -> T | None:
    try:
        return next((found for read in readers if (found := read(value)) is not None), None)
    except (gdb.error, RuntimeError, KeyError) as error:
        if isinstance(error, gdb.MemoryError) or "optimized out" in str(error):
            raise
        return None  # another library's layout, whose members can still be shown


def string(value: gdb.Value) -> Span | None:
    return first(value, cxx.string, rust.string, golang.string)


def array(value: gdb.Value) -> Container | None:
    kind = value.type.strip_typedefs()
    if kind.code != gdb.TYPE_CODE_ARRAY or value.address is None:
        return None
    return shapes.run("array", kind.range()[1] - kind.range()[0] + 1, kind.target(), int(value.address))


def characters(value: gdb.Value) -> Container | None:
    if (span := string(value)) is None:
        return None
    if gdb.current_language() == "rust":  # its pointer may be to the counts of an Rc
        return shapes.run("string", span[1], gdb.lookup_type("u8"), span[0])
    pointer = shapes.leaf(value, gdb.TYPE_CODE_PTR)
    return None if pointer is None else shapes.run("string", span[1], pointer.type.strip_typedefs().target(), span[0])


def container(value: gdb.Value) -> Container | None:
    return first(value, cxx.container, rust.container, golang.container, cpython.container, characters, array)


def inner(value: gdb.Value) -> gdb.Value | None:
    return first(value, cxx.inner, rust.inner, golang.inner)


def layers(value: gdb.Value) -> Iterator[gdb.Value]:
    """A value, what it stands for, and so on. Go follows a pointer wherever one is used."""
    for _ in range(MAX_LAYERS):
        yield (value := shapes.dereferenced(value))
        held = inner(value)
        if held is None and shapes.code_of(value) == gdb.TYPE_CODE_PTR and gdb.current_language() == "go" and not golang.header_of(value):
            held = value.dereference()
        if held is None:
            return
        value = held


def container_in(value: gdb.Value) -> Container | None:
    return next(filter(None, map(container, layers(value))), None)


def c_string(value: gdb.Value) -> bytes | None:
    kind = value.type.strip_typedefs()
    if kind.code not in (gdb.TYPE_CODE_PTR, gdb.TYPE_CODE_ARRAY) or shapes.name_of(kind.target()) != "char":
        return None
    if kind.code == gdb.TYPE_CODE_PTR and not int(value):
        return None
    return bytes(value.string("latin-1").encode("latin-1"))


def key_of(value: gdb.Value, memory: Memory) -> Key:
    """What == would compare."""
    code = shapes.code_of(value := shapes.dereferenced(value))
    if code == gdb.TYPE_CODE_ENUM and gdb.current_language() == "rust":  # like a variant that holds something
        return value.format_string().rpartition("::")[2].encode(), ()
    if code in shapes.INTEGERS and code != gdb.TYPE_CODE_PTR:
        return int(value)
    if (span := string(value)) is not None:
        return memory.read(span[0], min(span[1], MAX_TEXT))
    if (text := c_string(value)) is not None:
        return text
    if (plain := cpython.key_of(value, memory)) is not None:
        return plain
    if rust.is_reference(value):
        return key_of(value.dereference(), memory)
    if code in (gdb.TYPE_CODE_PTR, gdb.TYPE_CODE_FLT):
        return int(value) if code == gdb.TYPE_CODE_PTR else float(value)
    if golang.is_interface(value):
        return () if golang.is_nil(value) else key_of(next(itertools.islice(layers(value), 1, None)), memory)
    if (held := rust.variant(value)) is not None:
        if rust.library_name(value) == "Cow":
            return key_of(held[1]["__0"], memory)
        return held[0].encode(), key_of(held[1], memory)
    if (found := container(value)) is not None:
        return tuple(key_of(part, memory) for entry in found.entries() for part in entry if part is not None)
    if code == gdb.TYPE_CODE_ARRAY:
        return tuple(key_of(value[i], memory) for i in range(value.type.strip_typedefs().range()[1] + 1))
    return tuple(key_of(value[field], memory) for field in shapes.fields_of(value.type) if not is_empty_base(field))


def is_empty_base(field: gdb.Field) -> bool:
    return bool(field.is_base_class) and not shapes.fields_of(field.type)


def alike(one: Key, other: Key) -> bool:
    """Whether both are numbers, both strings or both compound."""
    return all(isinstance(one, kind) == isinstance(other, kind) for kind in (bytes, tuple))


def text_layout(kind: gdb.Type) -> tuple[int, int] | None:
    """Where a string type keeps its pointer and its length, so that a long search need not go through gdb for each key."""
    mark, offsets = 1 << 32, range(0, kind.sizeof, 8)
    if kind.dynamic or kind.sizeof % 8:
        return None
    span = string(gdb.Value(b"".join((mark * (at + 1)).to_bytes(8, "little") for at in offsets), kind))
    return None if span is None or span[0] % mark else (span[0] // mark - 1, span[1] // mark - 1)


def text_value(address: int, length: int) -> gdb.Value | None:
    """A Go string or a Rust &str, for bytes that are in memory."""
    name = {"go": "string", "rust": "&str"}.get(gdb.current_language())
    kind = golang.find_type(name) if name else None
    return None if kind is None else gdb.Value(address.to_bytes(8, "little") + length.to_bytes(8, "little"), kind)


def matches(found: Container, wanted: Key) -> Iterator[gdb.Value]:
    """The elements under a key, or in a container without keys, those that equal it."""
    kind, memory, slots = found.key or found.element, Memory(), found.candidates(wanted)
    plain, size = kind.strip_typedefs(), kind.sizeof
    is_number = plain.code == gdb.TYPE_CODE_INT
    varies = shapes.name_of(kind) in ("runtime.iface", "runtime.eface") or plain.code == gdb.TYPE_CODE_PTR
    signed = is_number and plain.is_signed
    layout = text_layout(kind) if isinstance(wanted, bytes) else None
    for key, element in itertools.islice(found.slots(0), found.count) if slots is None else slots:
        address = element if found.key is None else key
        if is_number:
            held: Key = memory.word(address, size, signed)
        elif layout and isinstance(wanted, bytes):
            if memory.word(address + layout[1]) != len(wanted):
                continue
            held = memory.read(memory.word(address + layout[0]), len(wanted))
        else:
            held = key_of(shapes.at(address, kind) if kind.dynamic else gdb.Value(memory.read(address, size), kind), memory)
        if not varies and not alike(held, wanted):
            raise shapes.Unshown(f"That cannot be compared with the keys or elements of the {found.title}, which are of another type. value_open lists them.")
        if held == wanted:
            yield shapes.at(element, found.element)
