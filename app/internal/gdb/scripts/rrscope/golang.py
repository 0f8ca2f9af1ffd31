"""Go's strings, slices, maps, channels and interfaces. Every layout comes from the program's own debug info."""

import contextlib
import functools
import re
from collections.abc import Callable, Iterator

import gdb

from . import shapes
from .shapes import Container, Memory, Slot, Span

# These are reflect's kinds, which the compatibility promise fixes, with the runtime's description of each.
ARRAY, CHAN, FUNC, INTERFACE, MAP, POINTER, SLICE, STRUCT = 17, 18, 19, 20, 21, 22, 23, 25
DESCRIPTIONS = {
    ARRAY: ["ArrayType"], CHAN: ["ChanType"], FUNC: ["FuncType"], INTERFACE: ["InterfaceType"],
    MAP: ["MapType", "SwissMapType", "OldMapType"], POINTER: ["PtrType"], SLICE: ["SliceType"], STRUCT: ["StructType"],
}  # fmt: skip
KIND_BITS, HAS_PACKAGE, EXTRA_STAR, NAMED = 31, 1, 2, 4


@functools.cache
def find_type(name: str) -> gdb.Type | None:
    for spelling in (name, f"struct {name}"):
        with contextlib.suppress(gdb.error):
            return gdb.lookup_type(spelling)
    return None


def variable(name: str) -> gdb.Value | None:
    symbol = gdb.lookup_global_symbol(name) or gdb.lookup_static_symbol(name)
    return symbol.value() if symbol and (symbol.is_variable or symbol.is_constant) else None


def named(name: str) -> gdb.Value | None:
    """A variable that gdb knows by another name: &x for one that escaped to the heap, and pkg.x for a package's."""
    frame = gdb.selected_frame()
    block = frame.block()
    while block is not None and not block.is_static:
        for symbol in block:
            if symbol.name in (name, f"&{name}"):
                return None if symbol.name == name else symbol.value(frame).dereference()
        block = block.superblock
    package = re.match(r"([^\[(]*/)?[^.]*", frame.name() or "")
    return variable(f"{package[0]}.{name}") if package else None


@functools.cache
def qualified(package: str, name: str) -> str:
    """The debug info's name for pkg.Name, which starts with the package's whole path, or ""."""
    if variable(f"{package}.{name}") is not None:
        return f"{package}.{name}"
    listing = gdb.execute(f"info variables -q -n /{package}\\.{name}$", to_string=True)
    found = sorted(set(re.findall(rf"([\w.~%/-]+/{package}\.{name})(?:\[\d+\])*;", listing)))
    if len(found) > 1:
        raise shapes.Unshown(f"Several packages have that name. Give the whole of one, in quotes: '{found[0]}' or '{found[1]}'.")
    return found[0] if found else ""


def member(value: gdb.Value, name: str) -> gdb.Value:
    """A member of one of the runtime's types, which has changed the case of their names."""
    kind = value.type.strip_typedefs()
    kind = kind.target() if kind.code == gdb.TYPE_CODE_PTR else kind
    return value[next((f.name for f in shapes.fields_of(kind) if f.name.lower().strip("_") == name), name)]


def string(value: gdb.Value) -> Span | None:
    # A named string type, and one in a generic function, has another name but the same members.
    if [field.name for field in shapes.fields_of(value.type)] == ["str", "len"] and gdb.current_language() == "go":
        return int(value["str"]), int(value["len"])
    return None


def header_of(value: gdb.Value) -> str:
    """The runtime's name for what a map or a channel points to."""
    kind = value.type.strip_typedefs()
    found = re.match(r"(map|hash|hchan)<", shapes.name_of(kind.target())) if kind.code == gdb.TYPE_CODE_PTR else None
    return found[1] if found else ""


def is_slice(value: gdb.Value) -> bool:
    return [field.name for field in shapes.fields_of(value.type)] == ["array", "len", "cap"]


def is_interface(value: gdb.Value) -> bool:
    return shapes.name_of(value.type) in ("runtime.iface", "runtime.eface")


def is_nil(value: gdb.Value) -> bool | None:
    if is_slice(value) or is_interface(value):
        return not int(value[shapes.fields_of(value.type)[0]])
    return not int(value) if shapes.code_of(value) == gdb.TYPE_CODE_PTR else None


def type_name(kind: gdb.Type) -> str:
    if not kind.name and kind.code == gdb.TYPE_CODE_PTR:
        return "*" + type_name(kind.target())
    if not kind.name and kind.code == gdb.TYPE_CODE_ARRAY:
        return f"[{kind.range()[1] + 1}]{type_name(kind.target())}"
    return kind.name or str(kind).removeprefix("struct ")


def pointee(kind: gdb.Type, name: str) -> gdb.Type:
    return kind.strip_typedefs()[name].type.strip_typedefs().target().strip_typedefs()


def map_of(value: gdb.Value, count: str, key: gdb.Type, element: gdb.Type, walk: Callable[[], Iterator[Slot]]) -> Container:
    """A slot holds a pointer in place of a large key or element, and only the header's name says so."""
    header, memory = shapes.name_of(value.type.strip_typedefs().target()), Memory()
    far_key = key.code == gdb.TYPE_CODE_PTR and header.partition("<")[2].startswith(f"{type_name(key.target())},")
    far_element = element.code == gdb.TYPE_CODE_PTR and header.endswith(f",{type_name(element.target())}>")

    def followed() -> Iterator[Slot]:
        return ((memory.word(k) if far_key else k, memory.word(e) if far_element else e) for k, e in walk())

    slots = shapes.skipping(followed if far_key or far_element else walk)
    key, element = key.target() if far_key else key, element.target() if far_element else element
    return Container(type_name(value.type), int(value[count]) if int(value) else 0, element, slots, key)


def swiss_map(value: gdb.Value) -> Container:
    """A map of Go 1.24 or later: a directory of tables, each an array of groups of slots."""
    header, memory = value.type.strip_typedefs().target(), Memory()
    table = pointee(header, "dirPtr").target().strip_typedefs()
    group = pointee(table["groups"].type, "data")
    slot = group["slots"].type.strip_typedefs().target().strip_typedefs()
    per_group, control = group["slots"].type.sizeof // max(1, slot.sizeof), shapes.offset(group, "ctrl")
    key, element = (shapes.offset(group, "slots") + shapes.offset(slot, name) for name in ("key", "elem"))

    def groups() -> Iterator[int]:
        directory, length, last = int(value["dirPtr"]), int(value["dirLen"]), 0
        if directory and not length:  # a small map is one group
            yield directory
        for i in range(length):
            if last != (last := memory.word(directory + 8 * i)):  # a table can fill several entries in a row
                held = gdb.Value(memory.read(last, table.sizeof), table)["groups"]
                yield from range(int(held["data"]), int(held["data"]) + (int(held["lengthMask"]) + 1) * group.sizeof, group.sizeof)

    def walk() -> Iterator[Slot]:
        size = slot.sizeof
        for start in groups():
            for i, mark in enumerate(memory.read(start + control, per_group)):
                if mark < 128:
                    yield start + i * size + key, start + i * size + element

    return map_of(value, "used", slot["key"].type, slot["elem"].type, walk)


def bucket_map(value: gdb.Value) -> Container:
    """A map of an earlier Go: chains of buckets, and while it grows, those of its last size too."""
    bucket, memory = pointee(value.type.strip_typedefs().target(), "buckets"), Memory()
    key, element = (bucket[name].type.strip_typedefs().target() for name in ("keys", "values"))
    keys, elements, overflow = (shapes.offset(bucket, name) for name in ("keys", "values", "overflow"))
    least_full, same_size = 5, 8  # lower marks are of empty and moved entries; a flag of a growing map

    def walk() -> Iterator[Slot]:
        size = 1 << int(value["B"])
        for first, count in ((int(value["buckets"]), size), (int(value["oldbuckets"]), size if int(value["flags"]) & same_size else size // 2)):
            for start in range(first, first + count * bucket.sizeof if first else 0, bucket.sizeof):
                while start:
                    for i, mark in enumerate(memory.read(start, bucket["tophash"].type.sizeof)):
                        if mark >= least_full:
                            yield start + keys + i * key.sizeof, start + elements + i * element.sizeof
                    start = memory.word(start + overflow)

    return map_of(value, "count", key, element, walk)


def channel(value: gdb.Value) -> Container:
    """The buffered elements, in the order in which they will be received."""
    if not int(value):
        return shapes.run(type_name(value.type), 0, value.type, 0, 0)
    element = described(value["elemtype"])
    start, first, capacity = int(value["buf"]), int(value["recvx"]), int(value["dataqsiz"])
    found = shapes.indexed(type_name(value.type), int(value["qcount"]), element, lambda i: start + (first + i) % capacity * element.sizeof)
    found.capacity = capacity
    return found


def container(value: gdb.Value) -> Container | None:
    if is_slice(value):
        element = value["array"].type.strip_typedefs().target()
        return shapes.run(type_name(value.type), int(value["len"]), element, int(value["array"]), int(value["cap"]))
    read = {"map": swiss_map, "hash": bucket_map, "hchan": channel}.get(header_of(value))
    return read(value) if read else None


def name_at(description: gdb.Value, name_offset: int) -> str:
    """One of the runtime's names: a byte of flags, a varint of length, and the text."""
    module, memory = variable("runtime.firstmoduledata"), Memory()
    if module is None or not int(module["types"]) <= int(description) < int(module["etypes"]):
        raise shapes.Unshown("Its type was made by reflect or a plugin, and has no debug info. examine_memory shows its bytes.")
    address, length, shift = int(module["types"]) + name_offset + 1, 0, 0
    while (byte := memory.word(address, 1)) >= 128:
        address, length, shift = address + 1, length | (byte & 127) << shift, shift + 7
    return memory.read(address + 1, length | byte << shift).decode(errors="replace")


def runtime_type(name: str) -> gdb.Type | None:
    return find_type(f"internal/abi.{name}") or find_type(f"runtime.{name.lower()}")


def full_name(description: gdb.Value) -> str:
    """The debug info's name for the type that the runtime describes. Its own name lacks the packages' paths."""
    flags, kind = int(member(description, "tflag")), int(member(description, "kind")) & KIND_BITS
    short = name_at(description, int(member(description, "str")))[bool(flags & EXTRA_STAR) :]
    whole = next(filter(None, map(runtime_type, DESCRIPTIONS.get(kind, []))), None)
    if whole is None and kind in DESCRIPTIONS:
        return short
    detail = description.dereference() if whole is None else shapes.at(int(description), whole)
    if flags & NAMED:
        if "." not in short or not flags & HAS_PACKAGE:
            return short
        # The offset of the package's path is the first thing after the description.
        folder, slash, last = name_at(description, Memory().word(int(description) + detail.type.sizeof, 4)).rpartition("/")
        return f"{folder}{slash}{last.replace('.', '%2e')}.{short.partition('.')[2]}"
    if kind == MAP:
        return f"map[{full_name(member(detail, 'key'))}]{full_name(member(detail, 'elem'))}"
    prefix = re.match(r"\*|\[\d*\]|(<-)?chan(<-)? ", short)
    return prefix[0] + full_name(member(detail, "elem")) if prefix else short


def described(description: gdb.Value) -> gdb.Type:
    name, size = full_name(description), int(member(description, "size"))
    # gdb has an int and a uint of its own, of 32 bits.
    for kind in (find_type(name), *(symbol.type for symbol in gdb.lookup_static_symbols(name, gdb.SYMBOL_TYPE_DOMAIN))):
        if kind is not None and kind.sizeof == size:
            return kind
    if name.startswith("*") and (kind := find_type(name[1:])):
        return kind.pointer()
    raise shapes.Unshown(f"It holds a {name}, which has no debug info. examine_memory shows its bytes.")


def description_in(value: gdb.Value) -> gdb.Value:
    if is_nil(value):
        raise shapes.Absent("That interface is nil here. value_origin says where it was set.")
    return value["_type"] if shapes.has(value.type, "_type") else member(value["tab"], "type")


def inner(value: gdb.Value) -> gdb.Value | None:
    """The value in an interface."""
    if not is_interface(value):
        return None
    description, data = description_in(value), value["data"]
    kind = described(description)
    # A value that is one pointer is stored in place of the pointer to it.
    if kind.sizeof == 8 and int(member(description, "ptrbytes" if shapes.has(description.type.target(), "PtrBytes") else "ptrdata")):
        return gdb.Value(data.bytes, kind) if data.address is None else shapes.at(int(data.address), kind)
    return shapes.at(int(data), kind)


def short_name(name: str) -> str:
    return re.sub(r"[\w.~%-]+/", "", name)


def spelled(name: str) -> str:
    """A type's name without spaces and aliases."""
    aliases = {"any": "interface{}", "byte": "uint8", "rune": "int32"}
    return re.sub(r"(?<![\w.])(any|byte|rune)\b(?![./])", lambda found: aliases[found[0]], name).replace(" ", "")


def promoted(value: gdb.Value, name: str, depth: int = 4) -> gdb.Value | None:
    """A member of an embedded struct, whose own name is that of its type."""
    embedded = []
    for field in shapes.fields_of(value.type) if depth else []:
        if re.sub(r"\[.*", "", type_name(field.type)).rpartition(".")[2] == field.name:
            part = value[field]
            embedded.append(part.dereference() if shapes.code_of(part) == gdb.TYPE_CODE_PTR else part)
    direct = next((part[name] for part in embedded if shapes.has(part.type, name)), None)
    if direct is not None:
        return direct
    return next((found for part in embedded if (found := promoted(part, name, depth - 1)) is not None), None)
