"""Go's values, as its source would write them."""

import contextlib
import datetime
from decimal import Decimal

import gdb

from . import golang, shapes, writers
from .shapes import Container, Memory

OPAQUE = ("runtime.", "internal/", "testing.")
SECOND = 10**9
# A time with a monotonic reading counts its seconds from this year, and any other from the year 1.
MONOTONIC_EPOCH = 1885


def duration(nanoseconds: int) -> str:
    size = abs(nanoseconds)
    unit, name = next(((unit, name) for unit, name in ((SECOND, "s"), (10**6, "ms"), (1000, "µs")) if size >= unit), (1, "ns"))
    return f"{nanoseconds} ({(Decimal(nanoseconds) / unit).normalize():f}{name})"


def instant(value: gdb.Value) -> str | None:
    wall = int(value["wall"])
    year, seconds = (MONOTONIC_EPOCH, wall >> 30 & (1 << 33) - 1) if wall >> 63 else (1, int(value["ext"]))
    with contextlib.suppress(OverflowError):
        moment = datetime.datetime(year, 1, 1) + datetime.timedelta(seconds=seconds)
        fraction = f".{wall & (1 << 30) - 1:09}".rstrip("0").rstrip(".")
        return f"time.Time({moment.isoformat()}{fraction}Z)"
    return None


def function(closure: int) -> str:
    block = gdb.block_for_pc(Memory().word(closure)) if closure else None
    return f"{closure:#x} <{block.function.name}>" if block and block.function else hex(closure) if closure else "nil"


class Writer(writers.Writer):
    def __init__(self, elements: int, characters: int) -> None:
        super().__init__(elements, characters)
        self.open: set[int] = set()

    def text(self, value: gdb.Value, depth: int) -> str:
        if value.type.sizeof <= 8 and value.is_optimized_out:
            return "<optimized out>"
        if (span := golang.string(value)) is not None:
            return self.string(*span)
        if (golang.is_slice(value) or golang.is_interface(value) or golang.header_of(value)) and golang.is_nil(value):
            return "nil"
        if (held := golang.inner(value)) is not None:
            return self.dynamic(held, golang.short_name(golang.full_name(golang.description_in(value))), depth)
        if (found := golang.container(value)) is not None:
            return self.container(value, found, depth)
        kind = value.type.strip_typedefs()
        match kind.code:
            case gdb.TYPE_CODE_PTR:
                return self.pointer(value, depth)
            case gdb.TYPE_CODE_FUNC if value.address is not None:  # gdb takes the variable for the function itself
                return function(Memory().word(int(value.address)))
            case gdb.TYPE_CODE_ARRAY:
                return f"{{{self.items(value, depth)}}}"
            case gdb.TYPE_CODE_STRUCT:
                return (instant(value) if kind.name == "time.Time" else None) or self.struct(value, depth)
            case gdb.TYPE_CODE_INT:
                return duration(int(value)) if kind.name == "time.Duration" else str(int(value))
        return str(value.format_string())

    def struct(self, value: gdb.Value, depth: int) -> str:
        fields = [field for field in shapes.fields_of(value.type) if field.name != "_"]
        return "{" + self.listed(((f"{field.name}: ", value[field]) for field in fields), len(fields), depth) + "}"

    def dynamic(self, held: gdb.Value, name: str, depth: int) -> str:
        if shapes.code_of(held) == gdb.TYPE_CODE_PTR and not int(held):
            return f"({name})(nil)"
        text = self.part(held, depth)
        if name.startswith("*") and " &{" in text:
            return text.replace(" &{", f" &{name[1:]}{{", 1)
        return text if text.startswith(name) else f"{name}{text}" if text.startswith("{") else f"{name}({text})"

    def pointer(self, value: gdb.Value, depth: int) -> str:
        address, target = int(value), value.type.strip_typedefs().target().strip_typedefs()
        if not address or target.name == "runtime.funcval":
            return function(address)
        if depth <= 0 or address in self.open or target.code == gdb.TYPE_CODE_VOID or (target.name or "").startswith(OPAQUE):
            return hex(address)
        self.open.add(address)
        text = self.part(value.dereference(), depth if target.code == gdb.TYPE_CODE_STRUCT else depth - 1)
        self.open.remove(address)
        return f"{address:#x} &{text}"

    def container(self, value: gdb.Value, found: Container, depth: int) -> str:
        title = golang.short_name(found.title)
        if golang.is_slice(value) and found.element.name == "uint8" and self.is_text(int(value["array"]), found.count):
            return f"{title}({self.string(int(value['array']), found.count)})"
        entries = (("" if key is None else f"{self.part(key, depth - 1)}: ", held) for key, held in found.entries())
        text = f"{title}{{{self.listed(entries, found.count, depth)}}}"
        if golang.header_of(value) == "hchan":
            return f"{text} (len {found.count}, cap {found.capacity}{', closed' * bool(value['closed'])})"
        return f"{text} (len {found.count})" if text.endswith("...}") else text

    def is_text(self, address: int, length: int) -> bool:
        text = Memory().read(address, min(length, self.characters)).decode(errors="surrogateescape")
        return length > 0 and all(c.isprintable() or c in "\t\r\n" for c in text)
