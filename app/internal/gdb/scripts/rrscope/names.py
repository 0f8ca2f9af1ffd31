"""Names for addresses."""

import collections
import contextlib
import itertools
import re
from collections.abc import Iterator

import gdb

from . import frames, golang, languages, shapes, values

FRAMES_SEARCHED = 12
OBJECTS_SEARCHED = 200
LIBRARY_TYPES = ("std::", "alloc::", "core::")


def member_path(kind: gdb.Type, offset: int, size: int) -> str:
    kind = kind.strip_typedefs()
    if str(kind.unqualified()).startswith(LIBRARY_TYPES) or (kind.name or "").startswith("sync."):
        return ""
    if kind.code == gdb.TYPE_CODE_ARRAY and kind.target().sizeof >= size:
        index, offset = divmod(offset, kind.target().sizeof)
        return f"[{index}]{member_path(kind.target(), offset, size)}"
    for field in kind.fields() if kind.code == gdb.TYPE_CODE_STRUCT else []:
        if getattr(field, "bitpos", None) is None or field.bitsize:  # a static member, or a part of a byte
            continue
        start = field.bitpos // 8
        if start <= offset and offset + size <= start + field.type.sizeof:
            name = "" if field.is_base_class or not field.name else f".{field.name}"
            return name + member_path(field.type, offset - start, size)
    return ""


def holding(symbol: gdb.Symbol, value: gdb.Value, address: int, size: int) -> str:
    if value.type.strip_typedefs().code in (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF):
        value = value.referenced_value()
    start = int(value.address or 0)
    if start and start <= address and address + size <= start + value.type.sizeof:
        return symbol.name + member_path(value.type, address - start, size)
    return ""


def pointing(symbol: gdb.Symbol, value: gdb.Value, address: int, size: int) -> str:
    kind = value.type.strip_typedefs()
    if kind.code != gdb.TYPE_CODE_PTR or kind.target().strip_typedefs().code != gdb.TYPE_CODE_STRUCT:
        return ""
    offset = address - int(value)
    path = member_path(kind.target(), offset, size) if 0 <= offset < kind.target().sizeof else ""
    if 0 <= offset < kind.target().sizeof and shapes.name_of(kind.target()).startswith(("sync.", "std::sync::")):
        return str(symbol.name).removeprefix("&")
    return f"{symbol.name.removeprefix('&')}->{path[1:]}" if path.startswith(".") else ""


def global_name(address: int, size: int) -> str:
    named = re.match(r"(.+?)( \+ \d+)? in section", gdb.execute(f"info symbol {address}", to_string=True))
    if named is None:
        return ""
    symbol = gdb.lookup_global_symbol(named[1]) or gdb.lookup_static_symbol(named[1])
    return (symbol and holding(symbol, symbol.value(), address, size)) or named[1] + (named[2] or "")


def name_of(address: int, size: int) -> str:
    with contextlib.suppress(gdb.error, RuntimeError):
        if name := global_name(address, size):
            return name
    for frame in itertools.islice(frames.walk(), FRAMES_SEARCHED):
        if not frames.describe(frame)["user"]:
            continue
        for match, symbol in itertools.product((holding, pointing), list(values.symbols(frame))):
            with contextlib.suppress(gdb.error, RuntimeError):
                if name := match(symbol, symbol.value(frame), address, size):
                    return name if frame.language() in ("c", "c++") else name.replace("->", ".")
    return ""


def reachable(roots: list[tuple[str, gdb.Value]]) -> Iterator[tuple[str, gdb.Value]]:
    """The objects that variables lead to through members, pointers and smart pointers, nearest first, each with the text before its members."""
    queue = collections.deque((name, ".", value) for name, value in roots)
    while queue:
        path, joiner, value = queue.popleft()
        with contextlib.suppress(gdb.error, RuntimeError, ValueError):
            value = shapes.dereferenced(value)
            yield path + joiner, value
            held = value.dereference() if shapes.code_of(value) == gdb.TYPE_CODE_PTR else languages.inner(value)
            if held is not None:
                queue.append((path, "->" if gdb.current_language() in ("c", "c++") else ".", held))
            elif not shapes.name_of(value.type).startswith(LIBRARY_TYPES):
                fields = [field for field in shapes.fields_of(value.type) if field.name and not field.artificial]
                queue.extend((path, joiner, value[f]) if f.is_base_class else (path + joiner + f.name, ".", value[f]) for f in fields)


def lock_name(address: int) -> str:
    """Threads mostly share a lock through a smart pointer, which name_of does not follow."""
    if name := name_of(address, 4):
        return name
    before = gdb.selected_frame()
    try:
        own = (frame for frame in itertools.islice(frames.walk(), 2 * FRAMES_SEARCHED) if frames.describe(frame)["user"])
        return next(filter(None, (path_from(frame, address) for frame in own)), "")
    finally:
        before.select()


def path_from(frame: gdb.Frame, address: int) -> str:
    frame.select()  # for its language
    roots = []
    for symbol in values.symbols(frame):
        with contextlib.suppress(gdb.error, RuntimeError, ValueError):
            roots.append((symbol.name, values.value_of(symbol, frame)))
    for path, value in itertools.islice(reachable(roots), OBJECTS_SEARCHED):
        offset = address - int(value.address or 0)
        if value.address is not None and 0 <= offset < value.type.sizeof:
            member = member_path(value.type, offset, 4)
            name = path + member[1:] if member.startswith(".") else re.sub(r"(\.|->)$", "", path) + member
            return re.sub(r"\.__(?=\d)", ".", name)
    return ""


def channel_name(address: int) -> str:
    """The variable, or the member of one, through which the user's innermost frame refers to a Go channel."""
    frame = next((frame for frame in itertools.islice(frames.walk(), FRAMES_SEARCHED) if frames.describe(frame)["user"]), None)
    for symbol in values.symbols(frame) if frame else ():
        with contextlib.suppress(gdb.error, RuntimeError):
            name, value = symbol.name.removeprefix("&"), values.value_of(symbol, frame)
            holder = value.dereference() if shapes.code_of(value) == gdb.TYPE_CODE_PTR and not golang.header_of(value) else value
            for path, part in [(name, value), *((f"{name}.{f.name}", holder[f]) for f in shapes.fields_of(holder.type))]:
                if golang.header_of(part) == "hchan" and int(part) == address:
                    return path
    return ""


def is_read_only(address: int) -> bool:
    """Whether an address is among the literals and constants of the program or a library."""
    sections = re.findall(r"(0x[0-9a-f]+) - (0x[0-9a-f]+) is \.rodata", gdb.execute("info files", to_string=True))
    return any(int(start, 16) <= address < int(end, 16) for start, end in sections)
