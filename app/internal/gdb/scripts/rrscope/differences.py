"""Where two values that should have been equal differ."""

import contextlib
import itertools
import os
import re
from collections.abc import Iterator

import gdb

from . import parts, values

MAX_ELEMENTS = 10_000
MAX_DEPTH = 12

# The library's types whose members are their contents.
TRANSPARENT = re.compile(r"core::(option::Option|result::Result)<|std::pair<")


def plain(value: gdb.Value) -> gdb.Value:
    """What a reference refers to, as both languages compare that."""
    value = values.dereferenced(value)
    while value.type.strip_typedefs().code == gdb.TYPE_CODE_PTR and parts.type_text(value.type).startswith("&"):
        value = value.dereference()
    return value


def characters(value: gdb.Value) -> tuple[int, bytes] | None:
    """The address and the bytes of a string."""
    kind = value.type.strip_typedefs()
    if parts.STRING_TYPE.match(parts.type_text(kind)) and (printer := gdb.default_visualizer(value)):
        text = printer.to_string()
        start, length = int(text.address), min(text.length, MAX_ELEMENTS)
    elif kind.code in (gdb.TYPE_CODE_PTR, gdb.TYPE_CODE_ARRAY) and parts.type_text(kind.target()) == "char":
        start = int(value if kind.code == gdb.TYPE_CODE_PTR else value.address)
        length = min(len(value.string("latin-1")), MAX_ELEMENTS)
    else:
        return None
    return start, bytes(gdb.selected_inferior().read_memory(start, length))


def members(value: gdb.Value) -> Iterator[tuple[str, gdb.Value]]:
    """The parts of a value, each with the text that selects it."""
    kind = value.type.strip_typedefs()
    name, printer = parts.type_text(kind), gdb.default_visualizer(value)
    if hasattr(printer, "children") and not TRANSPARENT.match(name):
        if not re.search(r"unordered_|Hash(Map|Set)", name.partition("<")[0]):  # equal ones may differ in order
            yield from ((f"[{i}]", child) for i, (_, child) in enumerate(printer.children()) if isinstance(child, gdb.Value))
    elif kind.code == gdb.TYPE_CODE_ARRAY:
        yield from ((f"[{i}]", value[i]) for i in range(kind.range()[1] + 1))
    elif kind.code == gdb.TYPE_CODE_STRUCT and (TRANSPARENT.match(name) or not name.startswith(parts.LIBRARY_TYPE)):
        fields = [field for field in kind.fields() if hasattr(field, "bitpos") and not field.artificial]
        variant = parts.discriminant(value) is not None
        for field in fields:
            yield "" if variant or field.is_base_class else "." + re.sub(r"^__(?=\d)", "", field.name or ""), value[field]


def is_scalar(value: gdb.Value) -> bool:
    return value.type.strip_typedefs().code in (*values.INTEGERS, gdb.TYPE_CODE_FLT)


def descend(actual: gdb.Value, expected: gdb.Value, path: str, depth: int) -> Iterator[tuple[str, gdb.Value]]:
    """Yield ever smaller parts of actual that hold the first difference."""
    actual, expected = plain(actual), plain(expected)
    if (text := characters(actual)) and (wanted := characters(expected)):
        at = len(os.path.commonprefix([text[1], wanted[1]]))
        if at < len(text[1]):
            character = gdb.lookup_type("u8" if gdb.selected_frame().language() == "rust" else "char")
            yield f"{path}[{at}]", gdb.Value(text[0] + at).cast(character.pointer()).dereference()
        return
    for (step, mine), (_, theirs) in itertools.islice(zip(members(actual), members(expected)), MAX_ELEMENTS):
        if not step and parts.type_text(mine.type) != parts.type_text(theirs.type):
            return  # another variant: the tag is what differs
        if depth < MAX_DEPTH and values.text(plain(mine), values.WHOLE) != values.text(plain(theirs), values.WHOLE):
            yield path + step, plain(mine)
            yield from descend(mine, theirs, path + step, depth + 1)
            return


def expression_for(path: str, value: gdb.Value) -> str:
    """The path if gdb can follow it, or else the address of a number."""
    if value.address is None:
        return ""
    with contextlib.suppress(gdb.error, RuntimeError):
        found = values.dereferenced(values.parse(path))
        if found.address is not None and int(found.address) == int(value.address) and found.type.sizeof == value.type.sizeof:
            return path
    if not is_scalar(value):
        return ""
    kind, address = parts.type_text(value.type), int(value.address)
    cast = f"*({address:#x} as *mut {kind})" if gdb.selected_frame().language() == "rust" else f"*({kind}*){address:#x}"
    values.parse(cast)
    return cast


def differing_part(actual: str, expected: str) -> str:
    best = ""
    with contextlib.suppress(gdb.error, RuntimeError, AttributeError):
        value = values.dereferenced(values.parse(actual))
        if value.address is None or value.is_optimized_out:
            return ""
        best = actual
        for path, part in descend(value, values.parse(expected), actual if actual.isidentifier() else f"({actual})", 0):
            best = expression_for(path, part) or best
    return best
