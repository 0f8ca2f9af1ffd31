"""Running calls: their extent, arguments and return values."""

import contextlib
import itertools
import re
from typing import TypedDict, cast

import gdb

from . import code, frames, goroutines, printers, values

RUNTIME_SEARCH = 200
MAX_STACK = 1 << 26
GO_REGISTERS = ("rax", "rbx", "rcx", "rdi", "rsi", "r8", "r9", "r10", "r11")


class Call(frames.Frame):
    entry: int
    base: int
    inlined: bool
    lines: dict[int, int]
    no_prologue: bool
    return_to: int


class Shortcut(TypedDict):
    name: str
    kind: str
    size: int
    code: list[str]


def caller_of(frame: gdb.Frame) -> tuple[int, int]:
    """The stack pointer and the address that a call returns with, or zeros."""
    with gdb.with_parameter("backtrace past-main", True), contextlib.suppress(gdb.error):
        caller = frame.older()
        while caller is not None and caller.type() == gdb.TAILCALL_FRAME:
            caller = caller.older()
        if caller is not None:
            return int(caller.read_register("sp")), caller.pc()
    return 0, 0


def call_at(level: int, with_lines: bool) -> Call:
    frame = next(itertools.islice(frames.walk(), level, None))
    inlined = frame.type() == gdb.INLINE_FRAME
    while frame.type() == gdb.INLINE_FRAME:
        frame = frame.older()
    base, return_to = caller_of(frame)
    function = frame.function()
    entry = int(function.value().address) if function else 0
    rows = rows_of(entry) if with_lines and entry else []
    extent = {"entry": entry, "base": base, "return_to": return_to, "inlined": inlined}
    lines = {"lines": dict(rows), "no_prologue": sum(pc == entry for pc, _ in rows) > 1}
    return cast(Call, {**frames.describe(frame), **extent, **lines})


def rows_of(entry: int) -> list[tuple[int, int]]:
    """The addresses at which a function's lines start, and their numbers."""
    block = code.function_block(entry)
    if block is None:
        return []
    rows = ((row.pc, row.line) for row in block.function.symtab.linetable() if block.start <= row.pc < block.end)
    return [(pc, line) for pc, line in rows if line and getattr(code.function_block(pc), "start", 0) == block.start]


def owner_of(address: int) -> int:
    # A leaf function keeps its variables below the stack pointer, in the red zone.
    if not -128 <= address - int(gdb.newest_frame().read_register("sp")) < MAX_STACK:
        return -1
    for frame in itertools.islice(frames.walk(), RUNTIME_SEARCH):
        if frame.type() != gdb.INLINE_FRAME and address < caller_of(frame)[0]:
            return frame.level() - goroutines.hidden()
    return -1


def leaves(kind: gdb.Type, offset: int = 0) -> list[tuple[int, gdb.Type]]:
    kind = kind.strip_typedefs()
    if kind.code == gdb.TYPE_CODE_ARRAY:
        step = kind.target().sizeof
        return [leaf for at in range(0, kind.sizeof, step) for leaf in leaves(kind.target(), offset + at)]
    if kind.code in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION):
        members = [field for field in kind.fields() if hasattr(field, "bitpos")]
        return [leaf for field in members for leaf in leaves(field.type, offset + (field.bitpos or 0) // 8)]
    return [(offset, kind)]


def returned_by_rust(kind: gdb.Type, first_argument: int) -> gdb.Value | None:
    """Rust has no fixed convention. These are the cases in which its compiler has only one choice."""
    frame = gdb.newest_frame()
    if kind.sizeof > 16:
        in_place = int(frame.read_register("rax")) % 2**64 == first_argument
        return gdb.Value(first_argument).cast(kind.pointer()).dereference() if in_place else None
    scalars = sorted({(at, leaf.sizeof, leaf.code == gdb.TYPE_CODE_FLT) for at, leaf in leaves(kind)})
    overlapping = len({at for at, _, _ in scalars}) < len(scalars)
    if len(scalars) > 2 or overlapping or "[" in str(kind).removeprefix("&[") or any(s[1] > 8 for s in scalars):
        return None
    integers, floats, raw = iter(("rax", "rdx")), iter(("xmm0", "xmm1")), bytearray(kind.sizeof)
    for at, size, floating in scalars:
        raw[at : at + size] = frame.read_register(next(floats if floating else integers)).bytes[:size]
    return gdb.Value(bytes(raw), kind)


def returned(kind: gdb.Type, language: str, first_argument: int) -> gdb.Value | None:
    """Apply the System V calling convention."""
    frame = gdb.newest_frame()
    plain = kind.strip_typedefs()
    aggregate = plain.code in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION)
    rax = int(frame.read_register("rax")) % 2**64
    if language == "rust" and aggregate:
        return returned_by_rust(kind, first_argument)
    if language == "rust" and kind.sizeof > 8:
        return None
    if plain.code == gdb.TYPE_CODE_FLT and kind.sizeof > 8:
        return frame.read_register("st0")
    # A small class with a destructor is also built in the caller's memory, whose address comes back in rax.
    built_in_place = language == "c++" and rax == first_argument and rax >= int(frame.read_register("sp"))
    if aggregate and (kind.sizeof > 16 or built_in_place):
        return gdb.Value(rax).cast(kind.pointer()).dereference()
    integers, floats, raw = iter(("rax", "rdx")), iter(("xmm0", "xmm1")), b""
    for word in range(0, kind.sizeof, 8):
        parts = [leaf for at, leaf in leaves(kind) if at < word + 8 and at + leaf.sizeof > word]
        floating = parts and all(leaf.code == gdb.TYPE_CODE_FLT for leaf in parts)
        raw += frame.read_register(next(floats if floating else integers)).bytes[:8]
    return gdb.Value(raw, kind)


def returned_by_go(function: gdb.Block) -> str:
    """Its debug info lists results among the arguments. They fill the registers in order, a scalar to each."""
    kinds = [symbol.type for symbol in function if symbol.is_argument and symbol.name.startswith("~r")]
    if not kinds:
        return "<nothing, or named results, which cannot be told from arguments>"
    if any(map(in_memory_for_go, kinds)) or sum(len(leaves(kind)) for kind in kinds) > len(GO_REGISTERS):
        return "<results that may be on the stack, which cannot be decoded>"
    frame, texts = gdb.newest_frame(), []
    integers, floats = iter(GO_REGISTERS), (f"xmm{n}" for n in itertools.count())
    for kind in kinds:
        raw = bytearray(kind.sizeof)
        for at, leaf in leaves(kind):
            raw[at : at + leaf.sizeof] = frame.read_register(next(floats if leaf.code == gdb.TYPE_CODE_FLT else integers)).bytes[: leaf.sizeof]
        try:
            texts.append(values.text(gdb.Value(bytes(raw), kind), values.BRIEF))
        except gdb.error as error:
            texts.append(f"<{error}>")
    return texts[0] if len(texts) == 1 else f"({', '.join(texts)})"


def in_memory_for_go(kind: gdb.Type) -> bool:
    kind = kind.strip_typedefs()
    if kind.code == gdb.TYPE_CODE_STRUCT:
        return any(in_memory_for_go(field.type) for field in kind.fields())
    return kind.code in (gdb.TYPE_CODE_ARRAY, gdb.TYPE_CODE_COMPLEX)


def return_value(entry: int, first_argument: int) -> str:
    block = code.function_block(entry) if entry else None
    if block is None:
        return f"{int(gdb.newest_frame().read_register('rax')) % 2**64:#x} (rax: there is no debug info)"
    kind = block.function.type.target()
    file = block.function.symtab.filename
    language = {"c": "c", "rs": "rust", "go": "go"}.get(file.rpartition(".")[2], "c++")
    if language == "go":
        return returned_by_go(block)
    if kind is None or kind.code == gdb.TYPE_CODE_VOID or kind.sizeof == 0:
        return "void"
    printers.load(language)
    try:
        value = returned(kind, language, first_argument)
        return f"<a {kind}, which cannot be decoded here>" if value is None else values.text(value, values.BRIEF)
    except gdb.error as error:
        return f"<{error}>"


def is_text(kind: gdb.Type) -> bool:
    return (kind.sizeof == 1 and kind.code in values.INTEGERS) or "basic_string" in str(kind) or "char" in str(kind)[:8]


def simple_kind(kind: gdb.Type, argument: bool) -> str:
    """How the service can show a value by itself, or "" if gdb must."""
    kind = kind.strip_typedefs()
    if kind.code == gdb.TYPE_CODE_BOOL:
        return "bool"
    if kind.code == gdb.TYPE_CODE_INT and 1 < kind.sizeof <= 8:
        return "signed" if kind.is_signed else "unsigned"
    if kind.code not in (gdb.TYPE_CODE_PTR, gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF):
        return ""
    target = kind.target().strip_typedefs()
    if is_text(target) or target.code == gdb.TYPE_CODE_FUNC:
        return ""
    if kind.code == gdb.TYPE_CODE_PTR:
        return "pointer"
    # As in a backtrace, an object passed by reference shows as its address. `print` can ask for more.
    return "reference" if argument and target.code == gdb.TYPE_CODE_STRUCT else ""


def shortcut(expression: str, argument: bool) -> Shortcut:
    result = Shortcut(name=expression, kind="", size=0, code=[])
    with contextlib.suppress(gdb.error, RuntimeError):
        kind = values.parse(expression).type
        result["kind"], result["size"] = simple_kind(kind, argument), kind.sizeof
        if result["kind"]:
            listing = gdb.execute(f"maintenance agent-eval {expression}", to_string=True)
            # Where a frame's base is a register, gdb cuts that to the size of the variable. The service checks what remains.
            listing = re.sub(r"(reg [67]\n)\s*\d+\s+(zero_)?ext \d+\n(?=.*const\d+ .*\n(.*ext \d+\n)?.* add\n(?!.*ext \d+\n))", r"\1", listing)
            result["code"] = re.findall(r"^\s*\d+\s+(.+?)\s*$", listing, re.MULTILINE)
    return result


def shortcuts(arguments: bool, expressions: list[str]) -> list[Shortcut]:
    if arguments:
        expressions = [symbol.name for symbol in values.symbols(gdb.selected_frame()) if symbol.is_argument]
    return [shortcut(expression, arguments) for expression in expressions]
