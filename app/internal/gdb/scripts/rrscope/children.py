"""A value opened one level at a time."""

import contextlib
import itertools
import re
from collections.abc import Iterator
from typing import NotRequired, TypedDict, cast

import gdb

from . import cpython, golang, languages, operations, printers, rust, shapes, tokens, values
from .shapes import Container

GLIMPSE = values.Limits(elements=6, characters=100, depth=2)
MAX_KEY = 200

# A part's name, the expression for it, and its value.
Part = tuple[str, str, gdb.Value]


class Child(TypedDict):
    name: str
    expression: str
    type: str
    value: NotRequired[str]
    error: NotRequired[str]
    opens: bool


class Opened(TypedDict):
    value: str
    type: str
    total: int | None
    children: list[Child]
    more: bool


class Local(values.Variable):
    opens: bool


class Locals(TypedDict):
    variables: list[Local]
    total: int


def operand(expression: str) -> str:
    """The expression in a form that .name or [i] can follow."""
    words = tokens.split(expression) or []
    is_chain = bool(words) and (words[0].is_name() or len(words) == 1 or words[0].text == "(" and words[1].text in (".", "[", "->"))
    return expression if is_chain and all(re.fullmatch(r"\$?[\w:]+|[.(\[]|->", w.text) and not w.space for w in words) else f"({expression})"


def literal_for(key: gdb.Value) -> str:
    """A key as it can be typed, or ""."""
    with contextlib.suppress(gdb.error, shapes.Unshown):
        plain = languages.key_of(key, shapes.Memory())
        if isinstance(plain, bytes) and len(plain) <= MAX_KEY:
            return shapes.quoted(plain)
        if isinstance(plain, int) and shapes.code_of(key) != gdb.TYPE_CODE_PTR and abs(plain) < 1 << 63:
            return str(plain)
    return ""


def elements(base: str, found: Container, first: int) -> Iterator[Part]:
    for position, (key, value) in enumerate(found.entries(first), first):
        if key is None:
            yield f"[{position}]", f"{base}[{position}]", value
        else:
            literal = "" if "multi" in found.title else literal_for(key)
            yield f"[{literal or values.text(key, GLIMPSE)}]", f"{base}[{literal}]" if literal else f"$item({base}, {position})", value


def members(base: str, value: gdb.Value) -> Iterator[Part]:
    holder = held[1] if (held := rust.variant(value)) else value
    for position, field in enumerate(shapes.fields_of(holder.type)):
        if field.artificial:
            continue
        name = re.sub(r"^__(?=\d+$)", "", field.name or "") if gdb.current_language() == "rust" else field.name or ""
        by_name = re.fullmatch(r"\w+", name) and not field.is_base_class and name != "_"
        yield name or "(unnamed)", f"{base}.{name}" if by_name else f"$item({base}, {position})", holder[field]


def pointed_to(base: str, value: gdb.Value) -> tuple[str, gdb.Value] | None:
    """One step through a pointer, a smart pointer or an interface."""
    if golang.is_interface(value):
        return None if (held := golang.inner(value)) is None else (f"{base}.(type)", held)
    if shapes.code_of(value) == gdb.TYPE_CODE_PTR:
        opaque = value.type.strip_typedefs().target().strip_typedefs().code in (gdb.TYPE_CODE_VOID, gdb.TYPE_CODE_FUNC)
        return None if opaque or not int(value) else (f"(*{base})", value.dereference())
    held = None if rust.variant(value) else languages.inner(value)
    return None if held is None else (f"(*{base})", held)


def parts_of(base: str, value: gdb.Value, first: int) -> tuple[int | None, Iterator[Part]]:
    """How many parts there are, if that is known without reading them all, and those from a position on."""
    value = shapes.dereferenced(value)
    try:
        if (found := languages.container(value)) is not None:
            return found.count, elements(base, found, first)
        step = pointed_to(base, value)
    except shapes.Absent:
        return 0, iter(())
    if step is not None:
        is_compound = shapes.fields_of(step[1].type) or languages.container(step[1]) or golang.is_interface(value) and opens(step[1])
        if is_compound and not languages.string(step[1]):
            return parts_of(*step, first)
        return 1, iter([("*", *step)][first:])
    if hasattr(gdb.default_visualizer(value), "children"):
        numbered = itertools.islice(enumerate(operations.printed(value)), first, None)
        return None, ((name, f"$item({base}, {i})", part) for i, (name, part) in numbered)
    parts = list(members(base, value))
    return len(parts), iter(parts[first:])


def opens(value: gdb.Value) -> bool:
    with contextlib.suppress(gdb.error, shapes.Unshown):
        is_text = languages.string(shapes.dereferenced(value)) or shapes.name_of(value.type) == "" and "char" in str(value.type)[:10]
        is_plain_object = cpython.is_object(value) and languages.container(value) is None
        return not is_text and not is_plain_object and next(parts_of("", value, 0)[1], None) is not None
    return False


def child(name: str, expression: str, value: gdb.Value) -> Child:
    result = Child(name=name, expression=expression, type=values.type_name(value.type), opens=opens(value))
    try:
        result["value"] = values.text(value, GLIMPSE)
    except (gdb.error, RuntimeError, ValueError) as error:
        result["error"] = str(error)
    return result


def page(expression: str, first: int, count: int) -> Opened:
    with values.calls_allowed() if "(" in expression or "[" in expression else contextlib.nullcontext():
        value = values.parse(expression)
        total, parts = parts_of(operand(expression), value, first)
        found = list(itertools.islice(parts, count + 1))
        children = [child(*part) for part in found[:count]]
        return Opened(value=values.text(value, GLIMPSE), type=values.type_name(value.type), total=total, children=children, more=len(found) > count)


def variables(count: int) -> Locals:
    """The selected frame's first variables, each with whether it has parts."""
    frame = gdb.selected_frame()
    printers.load(frame.language())
    symbols, line, found = list(values.symbols(frame)), frame.find_sal().line, []
    for symbol in symbols[:count]:
        found.append(cast(Local, {**values.variable(symbol, frame, line), "opens": False}))
        with contextlib.suppress(gdb.error, RuntimeError, ValueError):  # its value already says what is wrong
            found[-1]["opens"] = opens(values.value_of(symbol, frame))
    return Locals(variables=found, total=len(symbols))
