"""Values as bounded, readable text."""

import contextlib
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple, NotRequired, TypedDict

import gdb

from . import cpython, cxx, errors, golang, gowriter, printers, rustwriter, tls
from .expressions import evaluate as evaluate_typed
from .shapes import INTEGERS as INTEGERS
from .shapes import dereferenced as dereferenced
from .writers import Writer


class Limits(NamedTuple):
    elements: int
    characters: int
    depth: int


WHOLE = Limits(elements=200, characters=4000, depth=5)
BRIEF = Limits(elements=12, characters=200, depth=3)

COMPILERS_OWN = ("__for_", "__in_chrg", "__vtt_parm", "__PRETTY_FUNCTION__", "__func__", "~r", ".")

WRITERS: dict[str, Callable[[int, int], Writer]] = {"go": gowriter.Writer, "rust": rustwriter.Writer}

_type_names: dict[str, str] = {}


class Variable(TypedDict):
    name: str
    value: NotRequired[str]
    type: NotRequired[str]
    error: NotRequired[str]
    argument: NotRequired[bool]
    before_declaration: NotRequired[bool]


class Lvalue(TypedDict):
    value: str
    type: str
    address: int
    size: int
    number: int
    pointer: bool
    scalar: bool
    array: bool
    optimized_out: bool
    register: str


def text(value: gdb.Value, limits: Limits) -> str:
    kind = value.type.strip_typedefs()
    if writer := WRITERS.get(gdb.current_language()):
        try:
            return writer(limits.elements, limits.characters).text(value, limits.depth)
        except ValueError as error:
            raise gdb.error(str(error)) from None
    if cpython.is_object(value) and not value.is_optimized_out:
        return cpython.Writer(limits.elements, limits.characters).text(int(value), limits.depth)
    length = kind.sizeof // max(kind.target().sizeof, 1) if kind.code == gdb.TYPE_CODE_ARRAY else 0
    if length > limits.characters and value.address is not None:
        # gdb would fetch the whole array to show its first few elements.
        start = value.address.cast(kind.target().array(limits.characters - 1).pointer()).dereference()
        return f"{text(start, limits)}... ({length} elements)"
    return value.format_string(
        max_elements=limits.elements, max_characters=limits.characters, max_depth=limits.depth, deref_refs=True
    )


def type_name(kind: gdb.Type) -> str:
    """`whatis` applies the type printers, which turn basic_string<...> into std::string."""
    full = golang.type_name(kind) if gdb.current_language() == "go" else str(kind)
    if "std::" in full and "<" in full and full not in _type_names:
        _type_names[full] = full
        with contextlib.suppress(gdb.error):
            gdb.set_convenience_variable("_rrscope", gdb.Value(0).cast(kind.unqualified().pointer()))
            _type_names[full] = gdb.execute("whatis *$_rrscope", to_string=True).removeprefix("type = ").strip()
    return _type_names.get(full, full)


def symbols(frame: gdb.Frame) -> Iterator[gdb.Symbol]:
    """The arguments and then the locals in scope, without those that an inner one hides."""
    try:
        block = frame.block()
    except RuntimeError:
        return
    visible: dict[str, gdb.Symbol] = {}
    while block is not None:
        for symbol in block:
            if (symbol.is_variable or symbol.is_argument) and not symbol.name.startswith(COMPILERS_OWN):
                visible.setdefault(symbol.name, symbol)
        block = None if block.function else block.superblock
    yield from sorted(visible.values(), key=lambda symbol: not symbol.is_argument)


def variable(symbol: gdb.Symbol, frame: gdb.Frame, line: int) -> Variable:
    kind = symbol.type.target() if escaped(symbol) else symbol.type
    result = Variable(name=symbol.name.removeprefix("&"), type=type_name(kind), argument=symbol.is_argument)
    if not symbol.is_argument and symbol.line >= line > 0 and symbol.needs_frame:
        result["before_declaration"] = True
    try:
        result["value"] = text(value_of(symbol, frame), BRIEF)
    except (gdb.error, RuntimeError, ValueError) as error:
        if "optimized out" in str(error):
            result["value"] = "<optimized out>"
        else:
            result["error"] = str(error)
    return result


def value_of(symbol: gdb.Symbol, frame: gdb.Frame) -> gdb.Value:
    try:
        return symbol.value(frame).dereference() if escaped(symbol) else symbol.value(frame)
    except gdb.error as error:
        found = tls.variable(symbol.name) if tls.MISSING.search(str(error)) else None
        if found is None:
            raise
        return found


def escaped(symbol: gdb.Symbol) -> bool:
    """Go describes a variable that it moved to the heap as a pointer, named &x."""
    return bool(symbol.name.startswith("&"))


def variables_of(frame: gdb.Frame, only_arguments: bool = False) -> list[Variable]:
    printers.load(frame.language())
    line = frame.find_sal().line
    return [variable(symbol, frame, line) for symbol in symbols(frame) if symbol.is_argument or not only_arguments]


def variables(only_arguments: bool) -> list[Variable]:
    return variables_of(gdb.selected_frame(), only_arguments)


@contextlib.contextmanager
def calls_allowed() -> Iterator[None]:
    """A call runs in a throwaway copy of the process, and must not be left at a breakpoint there."""
    disabled: list[gdb.Breakpoint] = []

    def before_call(_event: object) -> None:
        for point in gdb.breakpoints():
            if point.enabled and point.visible:
                point.enabled = False
                disabled.append(point)

    gdb.events.inferior_call.connect(before_call)
    gdb.execute("set may-call-functions on")
    try:
        yield
    finally:
        gdb.execute("set may-call-functions off")
        gdb.events.inferior_call.disconnect(before_call)
        for point in disabled:
            point.enabled = True


def parse(expression: str) -> gdb.Value:
    """Like gdb's own parse_and_eval, it fails only with gdb.error."""
    try:
        return parse_present(expression)
    except ValueError as error:
        raise gdb.error(str(error)) from None


def parse_present(expression: str) -> gdb.Value:
    """For a caller that tells an absent element from other failures."""
    printers.load(gdb.selected_frame().language())
    try:
        value = evaluate_typed(expression)
    except gdb.error as error:
        raise errors.explained(error, expression) from None
    if value.type.code == gdb.TYPE_CODE_VOID:
        errors.check_registers(expression)
    return value


def evaluate(expression: str) -> Variable:
    with calls_allowed() if "(" in expression or "[" in expression else contextlib.nullcontext():
        value = cxx.most_derived(parse(expression))
        if value.type.strip_typedefs().code == gdb.TYPE_CODE_VOID:
            return Variable(name=expression, value="<it gives no value>", type="void")
        if value.type.strip_typedefs().code != gdb.TYPE_CODE_ARRAY and not value.is_optimized_out:
            value.fetch_lazy()  # unreadable memory is an error, not a value
        return Variable(name=expression, value=text(value, WHOLE), type=type_name(value.type))


def evaluate_each(expressions: list[str]) -> list[Variable]:
    results = []
    for expression in expressions:
        try:
            results.append(Variable(name=expression, value=text(parse(expression), BRIEF)))
        except (gdb.error, RuntimeError, ValueError) as error:
            results.append(Variable(name=expression, error=str(error)))
    return results


def locate(expression: str) -> Lvalue:
    """Where an expression's value is. The address is 0 if it is not in memory."""
    value = dereferenced(parse(expression))
    kind = value.type.strip_typedefs()
    optimized_out = kind.code != gdb.TYPE_CODE_ARRAY and value.is_optimized_out
    # The first word of a small object is the pointer in a smart pointer.
    word = b"" if optimized_out or kind.sizeof > 16 or kind.code == gdb.TYPE_CODE_FUNC else value.bytes[:8]
    return Lvalue(
        value=text(value, BRIEF),
        type=type_name(value.type),
        address=0 if value.address is None or kind.code == gdb.TYPE_CODE_FUNC else int(value.address),
        size=kind.sizeof,
        number=int.from_bytes(word, "little"),
        pointer=kind.code == gdb.TYPE_CODE_PTR,
        scalar=kind.code in INTEGERS or kind.code == gdb.TYPE_CODE_FLT,
        array=kind.code == gdb.TYPE_CODE_ARRAY,
        optimized_out=optimized_out,
        register="" if value.address is not None or optimized_out else register_of(expression),
    )


def register_of(expression: str) -> str:
    if register := re.fullmatch(r"\$(\w+)(\.v\d+_\w+\[0\])?", expression):
        return register[1]
    try:
        gdb.parse_and_eval(f"&({expression})")
    except gdb.error as error:
        if named := re.search(r"in register \$(\w+)", str(error)):
            return named[1]
    return ""


def locate_each(expressions: list[str]) -> list[Lvalue | None]:
    results: list[Lvalue | None] = []
    for expression in expressions:
        try:
            results.append(locate(expression))
        except (gdb.error, RuntimeError, ValueError):
            results.append(None)
    return results


def format_bytes(pinned: str, contents: list[str]) -> list[str]:
    """Show raw bytes, in hex, with the type of an expression that `pin` made."""
    printers.load("c++")
    with gdb.with_parameter("language", "c++"):
        kind = gdb.parse_and_eval(pinned, global_context=True).type
        return [text_or_bytes(raw, kind) for raw in contents]


def text_or_bytes(raw: str, kind: gdb.Type) -> str:
    """A container that is not built yet, or only in part, has pointers that its printer cannot follow."""
    try:
        return text(gdb.Value(bytes.fromhex(raw), kind), BRIEF)
    except (gdb.error, RuntimeError, ValueError):
        return f"bytes {raw}"
