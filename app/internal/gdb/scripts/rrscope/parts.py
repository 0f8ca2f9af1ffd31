"""Which bytes of a value a question is really about."""

import contextlib
import re
from typing import TypedDict

import gdb

from . import calls, rust, values

LIBRARY_TYPE = ("std::", "alloc::", "core::", "__gnu_cxx::", "&", "[]")
STRING_TYPE = re.compile(r"std::(__cxx11::)?basic_string(_view)?<char,|alloc::string::String$|&(mut )?str$")
# A larger payload is more than the processor can watch.
MAX_PAYLOAD = 32


class Part(TypedDict):
    address: int
    size: int
    label: str
    first_bit: int
    bits: int
    signed: bool


def type_text(kind: gdb.Type) -> str:
    return str(kind.strip_typedefs().unqualified())


def bit_field(expression: str) -> Part | None:
    member = re.fullmatch(r"(?:(.+)(?:\.|->))?(\w+)", expression.strip("() "))
    if member is None:
        return None
    with contextlib.suppress(gdb.error, KeyError, TypeError):
        if member[1] is None and gdb.lookup_symbol(member[2])[0] is not None:
            return None
        holder = values.dereferenced(values.parse(member[1] or "this"))
        if holder.type.strip_typedefs().code == gdb.TYPE_CODE_PTR:
            holder = holder.dereference()
        return bits_within(holder.type, int(holder.address), member[2])
    return None


def bits_within(kind: gdb.Type, address: int, name: str) -> Part | None:
    for field in kind.strip_typedefs().fields():
        byte, bit = divmod(getattr(field, "bitpos", None) or 0, 8)
        if field.name == name and field.bitsize:
            size, signed = (bit + field.bitsize + 7) // 8, field.type.strip_typedefs().is_signed
            return Part(address=address + byte, size=size, label="", first_bit=bit, bits=field.bitsize, signed=signed)
        if (field.is_base_class or not field.name) and (found := bits_within(field.type, address + byte, name)):
            return found
    return None


def contents_of(value: gdb.Value) -> int:
    """The first pointer in a container, string or smart pointer of the standard library, or 0."""
    if not type_text(value.type).startswith(LIBRARY_TYPE) or value.type.sizeof > 64:
        return 0
    offsets = [at for at, leaf in calls.leaves(value.type) if leaf.code == gdb.TYPE_CODE_PTR]
    return int.from_bytes(value.bytes[offsets[0] :][:8], "little") if offsets else 0


def discriminant(value: gdb.Value) -> gdb.Value | None:
    """The hidden member that says which variant a Rust enum holds."""
    if gdb.selected_frame().language() != "rust" or value.type.code != gdb.TYPE_CODE_STRUCT:
        return None
    return next((value[field] for field in value.type.fields() if field.artificial), None)


def telling_part(expression: str) -> Part:
    """The part that best stands for a value. Its size is 0 if that is all of it."""
    if found := bit_field(expression):
        return found
    address, size, label = telling_bytes(values.dereferenced(values.parse(expression)))
    return Part(address=address, size=size if address else 0, label=label, first_bit=0, bits=0, signed=False)


def telling_bytes(value: gdb.Value) -> tuple[int, int, str]:
    kind = value.type.strip_typedefs()
    if value.address is None:
        return 0, 0, ""
    if STRING_TYPE.match(type_text(kind)) and values.text(value, values.BRIEF) != '""':
        return contents_of(value), 1, "its first character"
    if kind.code == gdb.TYPE_CODE_ARRAY and kind.target().sizeof == 1:
        return int(value.address), 1, "its first character"
    if (held := rust.payload(value)) is not None and 0 < held.type.sizeof <= MAX_PAYLOAD:
        address, size, label = telling_bytes(held)
        holder = f"the {held.type} that it holds"
        return (address, size, f"in what it holds, {label}") if size else (int(held.address), held.type.sizeof, holder)
    if (tag := discriminant(value)) is not None:
        return int(tag.address), tag.type.sizeof, "the tag that says which variant it is"
    return 0, 0, ""


def member_offset(structure: str, member: str) -> int:
    with gdb.with_parameter("language", "c"), contextlib.suppress(gdb.error, KeyError):
        return int(gdb.lookup_type(structure).strip_typedefs()[member].bitpos) // 8
    return -1


def target_of(expression: str) -> int:
    """The address that a pointer, reference or container refers to, or else that of the object itself."""
    value = values.parse(expression)
    referenced = values.dereferenced(value)
    kind = referenced.type.strip_typedefs()
    if kind.code == gdb.TYPE_CODE_PTR:
        return int(referenced)
    if kind.code == gdb.TYPE_CODE_INT and (value.address is None or kind.sizeof == 8) and referenced is value:
        return int(value) % 2**64
    if kind.code == gdb.TYPE_CODE_STRUCT and ((contents := contents_of(referenced)) or "_ptr<" in type_text(kind)):
        return contents
    if referenced.address is None:
        raise ValueError(f"{expression} is not a pointer.")
    return int(referenced.address)
