"""Indexing, members and the standard methods, done by reading memory instead of calling the program."""

import itertools
from collections.abc import Iterator

import gdb

from . import cpython, cxx, golang, languages, rust, shapes
from .shapes import Absent, Container, Key, Unshown

# Methods that give what a wrapper holds, and those that change nothing that a debugger shows.
UNWRAPS = ("unwrap", "expect", "value", "borrow", "borrow_mut", "lock", "read", "load", "get", "deref")
VIEWS = ("as_ref", "as_str", "as_slice", "as_deref", "as_bytes", "clone", "to_string")
ENDS = {"front": 0, "first": 0, "back": -1, "last": -1}
VARIANT_TESTS = {"is_some": "Some", "is_none": "None", "is_ok": "Ok", "is_err": "Err"}
METHODS = (
    *UNWRAPS, *VIEWS, *ENDS, *VARIANT_TESTS, "size", "length", "len", "capacity", "empty", "is_empty", "at", "count",
    "contains", "contains_key", "starts_with", "ends_with", "has_value", "unwrap_err", "c_str", "data", "top", "Load",
)  # fmt: skip


class AbsentKey(Absent):
    def __init__(self, found: Container, key: Key) -> None:
        shown = shapes.quoted(key) if isinstance(key, bytes) else "that key" if isinstance(key, tuple) else key
        super().__init__(f"The {found.title} has no entry for {shown} here. value_open lists the {found.count} that it has.")
        self.element = found.element


def truth(holds: bool) -> gdb.Value:
    """In the language's own type."""
    return gdb.parse_and_eval("1 == 1" if holds else "1 == 0")


def nth(found: Container, index: int) -> tuple[gdb.Value | None, gdb.Value]:
    entry = next(found.entries(index), None) if index >= 0 else None
    if entry is None:
        raise Absent(f"Index {index} is out of range: the length of the {found.title} is {found.count} here. value_open lists what it has.")
    return entry


def element(found: Container, key: Key) -> gdb.Value:
    if found.key is not None:
        for value in languages.matches(found, key):
            return value
        raise AbsentKey(found, key)
    if not isinstance(key, int):
        raise Unshown(f"A {found.title} takes a position as its index. To look for a value in it, use .contains(x).")
    return nth(found, key)[1]


def printed(value: gdb.Value) -> Iterator[tuple[str, gdb.Value]]:
    """The parts that a pretty printer gives, for the library's types that are not read here."""
    printer = gdb.default_visualizer(value)
    for name, part in printer.children() if hasattr(printer, "children") else []:
        yield name, part if isinstance(part, gdb.Value) else gdb.Value(part)


def by_position(value: gdb.Value, position: int, key: bool) -> gdb.Value:
    """$item(c, n) and $key(c, n), which name the parts that have no other name."""
    value = shapes.dereferenced(value)
    if (found := languages.container(value)) is not None:
        entry = nth(found, position)
        return entry[0] if key and entry[0] is not None else entry[1]
    if hasattr(gdb.default_visualizer(value), "children"):
        parts = (part for _, part in printed(value))
    else:
        parts = (value[field] for field in shapes.fields_of(value.type))
    for part in itertools.islice(parts, position, None) if position >= 0 else ():
        return part
    raise Absent(f"It has no part {position} here. value_open lists those that it has.")


def index(value: gdb.Value, key: Key) -> gdb.Value | None:
    if (found := languages.container_in(value)) is not None:
        from_end = isinstance(key, int) and key < 0 and found.key is None and cpython.is_object(value)
        return element(found, key + found.count if from_end and isinstance(key, int) else key)
    return None


def part(found: Container, start: int, end: int | None) -> gdb.Value:
    """A range of elements, as an array."""
    end = found.count if end is None else end
    if not 0 <= start < end <= found.count:
        raise Absent(f"The range from {start} to {end} is empty or out of bounds: the length is {found.count} here.")
    first, last = nth(found, start)[1], nth(found, end - 1)[1]
    if found.key is not None or int(last.address) - int(first.address) != (end - start - 1) * found.element.sizeof:
        raise Unshown(f"The elements of a {found.title} do not lie side by side. value_open lists them from any position.")
    text = languages.text_value(int(first.address), end - start) if found.title == "string" else None
    return shapes.at(int(first.address), found.element.array(end - start - 1)) if text is None else text


def as_text(value: gdb.Value) -> gdb.Value | None:
    """Go's string(bytes)."""
    found = languages.container_in(value)
    if found is None or found.key is not None or found.element.sizeof != 1 or golang.header_of(value):
        raise Unshown(f"string() takes bytes here, not a {golang.type_name(value.type)}. Print the value itself.")
    return languages.text_value(int(nth(found, 0)[1].address) if found.count else 0, found.count)


def std_get(value: gdb.Value, position: int) -> gdb.Value:
    value = shapes.dereferenced(value)
    if cxx.template_of(value) == "pair" and position < 2:
        return value[("first", "second")[position]]
    if cxx.template_of(value) != "variant":
        return by_position(value, position, False)
    if int(value["_M_index"]) != position:
        raise Absent(f"That variant holds its alternative {int(value['_M_index'])} here. Print it whole.")
    return by_position(value, 0, False)


def bit(value: gdb.Value, position: int) -> gdb.Value:
    """Of a std::bitset."""
    if not 0 <= position < int(cxx.argument(value, 0)):
        raise Absent(f"Index {position} is out of range: the bitset has {cxx.argument(value, 0)} bits.")
    return truth(bool(value.bytes[position // 8] >> position % 8 & 1))


def member(value: gdb.Value, name: str) -> gdb.Value | None:
    """A member that gdb would not find, because it is behind a wrapper or in an embedded struct."""
    seen: list[gdb.Value] = []
    name = f"__{name}" if name.isdigit() else name
    try:
        for layer in languages.layers(value):
            seen.append(layer)
            if name == "__0" and (held := rust.variant(layer)):
                return rust.payload(layer) if held[0] != "None" else languages.inner(layer)
    except Absent:
        if not any(shapes.has(layer.type, name) for layer in seen):
            raise
    for layer in reversed(seen):
        if (held := rust.variant(layer)) and shapes.has(held[1].type, name):
            return held[1][name]
        if shapes.has(layer.type, name):
            # gdb's Go parser mistakes a member for the type of the same name.
            return layer[name] if layer is not seen[0] or gdb.current_language() == "go" else None
    return golang.promoted(seen[-1], name) if gdb.current_language() == "go" else None


def asserted(value: gdb.Value, wanted: str) -> gdb.Value | None:
    """Go's x.(T)."""
    held = golang.inner(value)
    if held is not None:
        name = golang.full_name(golang.description_in(value))
        package = (gdb.selected_frame().name() or "").rpartition("/")[2].partition(".")[0]
        spellings = name, golang.short_name(name), golang.short_name(name).replace(f"{package}.", ""), "type"
        if golang.spelled(wanted) not in map(golang.spelled, spellings):
            raise Absent(f"That interface holds a {golang.short_name(name)} here, not a {wanted}. Print it without the assertion.")
    return held


def container_method(found: Container, name: str, keys: list[Key]) -> gdb.Value | None:
    match name, keys:
        case ("size" | "length" | "len"), []:
            return gdb.Value(found.count)
        case ("capacity" | "cap"), [] if found.capacity is not None:
            return gdb.Value(found.capacity)
        case ("empty" | "is_empty"), []:
            return truth(not found.count)
        case ("at" | "get"), [key]:
            return element(found, key)
        case "count", [key]:
            return gdb.Value(sum(1 for _ in languages.matches(found, key)))
        case ("contains" | "contains_key"), [key]:
            return truth(next(languages.matches(found, key), None) is not None)
        case ("data" | "c_str"), [] if found.title in ("string", "std::vector", "std::array") and found.count:
            return nth(found, 0)[1].address
        case _, [] if name in ENDS and found.key is None:
            return nth(found, ENDS[name] % max(1, found.count))[1]
    return None


def text_method(text: Key, name: str, part: bytes) -> gdb.Value | None:
    if not isinstance(text, bytes):
        return None
    tests = {"contains": part in text, "starts_with": text.startswith(part), "ends_with": text.endswith(part)}
    return truth(tests[name]) if name in tests else None


def wrapper_method(value: gdb.Value, name: str) -> gdb.Value | None:
    held = rust.variant(value)
    if held and name in VARIANT_TESTS:
        return truth(held[0] == VARIANT_TESTS[name])
    if held and name == "unwrap_err":
        if held[0] != "Err":
            raise Absent(f"That is {held[0]} here, not Err. Use .unwrap().")
        return rust.payload(value)
    if name == "get" and (pointer := cxx.pointer_in(value)) is not None:
        return pointer
    if name == "count" and shapes.name_of(value.type).startswith("std::chrono::duration<"):
        return value["__r"]
    if name == "top" and cxx.template_of(value) in ("stack", "priority_queue"):
        return method(value, "back" if cxx.template_of(value) == "stack" else "front", [])
    if name == "Load" and shapes.name_of(value.type).startswith("sync/atomic."):
        return truth(bool(value["v"])) if shapes.name_of(value.type).endswith(".Bool") else value["v"]
    if name == "has_value" and cxx.template_of(value) == "optional":
        return truth(bool(value["_M_payload"]["_M_engaged"]))
    # Where the method belongs to the wrapper, not to what that holds.
    owners = {"unwrap": ("Option", "Result"), "expect": ("Option", "Result"), "value": ("optional",), "get": ("Cell", "reference_wrapper")}
    owner = rust.library_name(value) or cxx.template_of(value)
    if name in owners:
        return languages.inner(value) if owner in owners[name] else None
    passed_through = rust.is_reference(value) or owner in ("Rc", "Arc", "shared_ptr", "unique_ptr")
    return languages.inner(value) if name in UNWRAPS and not passed_through else None


def method(value: gdb.Value, name: str, keys: list[Key]) -> gdb.Value | None:
    in_rust = gdb.current_language() == "rust"
    for layer in languages.layers(value):
        if name in VIEWS and in_rust:
            return value
        if (result := wrapper_method(layer, name)) is not None:
            return result
        if len(keys) == 1 and isinstance(keys[0], bytes) and languages.string(layer):
            return text_method(languages.key_of(layer, shapes.Memory()), name, keys[0])
        if (found := languages.container(layer)) and (result := container_method(found, name, keys)) is not None:
            return result
        if name in ("unwrap", "expect") and in_rust and not rust.is_reference(layer):
            return value  # lock() and get() have already given what their Result or Option would hold
    return None


def is_null(value: gdb.Value) -> bool | None:
    pointer = cxx.pointer_in(value)
    return golang.is_nil(value if pointer is None else pointer)


def holds(value: gdb.Value) -> bool:
    """As an if would take it."""
    value = shapes.dereferenced(value)
    if (pointer := cxx.pointer_in(value)) is not None:
        return bool(int(pointer))
    if shapes.code_of(value) in (*shapes.INTEGERS, gdb.TYPE_CODE_FLT, gdb.TYPE_CODE_ARRAY, gdb.TYPE_CODE_FUNC):
        return bool(value)
    if cxx.template_of(value) == "optional":
        return bool(value["_M_payload"]["_M_engaged"])
    if cxx.template_of(value) == "atomic":
        return any(value.bytes)
    raise Unshown(f"A {value.type} is neither true nor false. Compare it with something.")
