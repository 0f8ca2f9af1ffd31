"""Rust's collections, smart pointers and enums."""

import contextlib
import re
from collections.abc import Callable, Iterator

import gdb

from . import shapes
from .shapes import Container, Memory, Slot, Span

LIBRARY_TYPE = re.compile(r"(?:std|alloc|core)::(?:\w+::)+(\w+)(?:<|$)")
SLICE = re.compile(r"(&(mut )?|\*(const|mut) |alloc::boxed::Box<)\[")
STR = re.compile(r"(&(mut )?|alloc::boxed::Box<)(str|std::path::Path|std::ffi::os_str::OsStr)($|,)")
SHARED = re.compile(r"alloc::(?:rc::Rc|sync::Arc)<(str[,>]|\[)")
# The bytes of the two counts before what an Rc or an Arc holds.
COUNTS = 16
# The member that holds what each wrapper stands for.
WRAPPED = {"Cell": "value", "RefCell": "value", "UnsafeCell": "value", "ManuallyDrop": "value", "Mutex": "data", "RwLock": "data"}


def library_name(value: gdb.Value) -> str:
    found = LIBRARY_TYPE.match(shapes.name_of(value.type))
    return found[1] if found and not shapes.name_of(value.type).startswith("std::_") else ""


def pointer_of(value: gdb.Value) -> int:
    return shapes.number_in(value, gdb.TYPE_CODE_PTR)


def argument(value: gdb.Value, number: int) -> gdb.Type:
    return value.type.strip_typedefs().template_argument(number)


def string(value: gdb.Value) -> Span | None:
    if STR.match(shapes.name_of(value.type)) and shapes.has(value.type, "data_ptr"):
        return int(value["data_ptr"]), int(value["length"])
    if library_name(value) in ("String", "PathBuf", "OsString"):
        while library_name(value) != "Vec":
            value = value[shapes.fields_of(value.type)[0]]
        return pointer_of(value["buf"]), int(value["len"])
    if (shared := SHARED.match(shapes.name_of(value.type))) and shared[1] != "[":
        return pointer_of(value) + COUNTS, shapes.number_in(value["ptr"], gdb.TYPE_CODE_INT)
    return None


def capacity_of(buffer: gdb.Value) -> int:
    return shapes.number_in((buffer["inner"] if shapes.has(buffer.type, "inner") else buffer)["cap"], gdb.TYPE_CODE_INT)


def vec(value: gdb.Value) -> Container:
    return shapes.run("Vec", int(value["len"]), argument(value, 0), pointer_of(value["buf"]), capacity_of(value["buf"]))


def vec_deque(value: gdb.Value) -> Container:
    element, start, capacity = argument(value, 0), pointer_of(value["buf"]), max(1, capacity_of(value["buf"]))
    if shapes.has(value.type, "tail"):  # before Rust 1.67
        head, count = int(value["tail"]), (int(value["head"]) - int(value["tail"])) % capacity
    else:
        head, count = shapes.number_in(value["head"], gdb.TYPE_CODE_INT), int(value["len"])
    return shapes.indexed("VecDeque", count, element, lambda i: start + (head + i) % capacity * element.sizeof)


def hash_map(value: gdb.Value) -> Container:
    is_map, memory = library_name(value) == "HashMap", Memory()
    raw = (value["base"] if is_map else value["base"]["map"])["table"]
    pair, table = argument(raw, 0), raw["table"]
    control, buckets = pointer_of(table["ctrl"]), int(table["bucket_mask"]) + 1
    size, key, element = pair.sizeof, shapes.offset(pair, "__0"), shapes.offset(pair, "__1" if is_map else "__0")

    def walk() -> Iterator[Slot]:
        # A control byte below 128 marks a full bucket. The buckets lie before the control bytes, backwards.
        for first in range(0, buckets, shapes.PAGE):
            for number, mark in enumerate(memory.read(control + first, min(shapes.PAGE, buckets - first)), first + 1):
                if mark < 128:
                    yield control - number * size + key, control - number * size + element

    kinds = pair["__0"].type, pair["__1"].type
    return Container(library_name(value), int(table["items"]), kinds[is_map], shapes.skipping(walk), kinds[0] if is_map else None)


def btree_map(value: gdb.Value) -> Container:
    is_map, memory = library_name(value) == "BTreeMap", Memory()
    tree = value if is_map else value["map"]
    key, element = argument(tree, 0), argument(tree, 1)

    def walk() -> Iterator[Slot]:
        root = inner(tree["root"])
        pointer = None if root is None else shapes.leaf(root["node"], gdb.TYPE_CODE_PTR)
        if root is None or pointer is None:
            return
        node = pointer.type.target()
        keys, elements, length = (shapes.offset(node, name) for name in ("keys", "vals", "len"))

        def below(address: int, height: int) -> Iterator[Slot]:
            count = memory.word(address + length, 2)
            for i in range(count + 1):
                if height:  # an inner node is a leaf followed by its edges
                    yield from below(memory.word(address + node.sizeof + 8 * i), height - 1)
                if i < count:
                    held = address + keys + i * key.sizeof
                    yield held, address + elements + i * element.sizeof if is_map else held

        yield from below(int(pointer), min(int(root["height"]), 32))

    count = int(tree["length"])
    return Container(library_name(value), count, element if is_map else key, shapes.skipping(walk), key if is_map else None)


def linked_list(value: gdb.Value) -> Container:
    def walk() -> Iterator[Slot]:
        link = payload(value["head"])
        while link is not None and (node := inner(link)) is not None:
            yield 0, int(node["element"].address)
            link = payload(node["next"])

    return Container("LinkedList", int(value["len"]), argument(value, 0), shapes.skipping(walk))


def shared_slice(value: gdb.Value) -> Container:
    element = argument(value, 0)
    count = shapes.number_in(value["ptr"], gdb.TYPE_CODE_INT)
    return shapes.run(library_name(value), count, element, pointer_of(value) + shapes.aligned(COUNTS, element))


CONTAINERS: dict[str, Callable[[gdb.Value], Container]] = {
    "Vec": vec,
    "VecDeque": vec_deque,
    "LinkedList": linked_list,
    "BinaryHeap": lambda value: vec(value["data"]),
    **dict.fromkeys(("HashMap", "HashSet"), hash_map),
    **dict.fromkeys(("BTreeMap", "BTreeSet"), btree_map),
}


def container(value: gdb.Value) -> Container | None:
    name = shapes.name_of(value.type)
    if SLICE.match(name) and shapes.has(value.type, "data_ptr"):
        return shapes.run(name, int(value["length"]), value["data_ptr"].type.target(), int(value["data_ptr"]))
    if (shared := SHARED.match(name)) and shared[1] == "[":
        return shared_slice(value)
    read = CONTAINERS.get(library_name(value)) if shapes.code_of(value) == gdb.TYPE_CODE_STRUCT else None
    return read(value) if read else None


def variant(value: gdb.Value) -> tuple[str, gdb.Value] | None:
    """The name and the members of the variant that an enum holds. gdb has already dropped the others."""
    fields = shapes.fields_of(value.type)
    held = [field for field in fields if not field.artificial]
    if len(held) != 1 or shapes.name_of(held[0].type) != f"{shapes.name_of(value.type)}::{held[0].name}":
        return None
    return (held[0].name, value[held[0]]) if len(fields) > 1 or library_name(value) in ("Option", "Result") else None


def payload(value: gdb.Value) -> gdb.Value | None:
    """What a Some, an Ok or an Err holds."""
    held = variant(value) if library_name(value) in ("Option", "Result") else None
    return held[1]["__0"] if held and held[0] != "None" else None


def is_reference(value: gdb.Value) -> bool:
    """Or a Box or a raw pointer: gdb does not tell them apart."""
    return shapes.code_of(value) == gdb.TYPE_CODE_PTR and gdb.current_language() == "rust"


def is_trait_object(value: gdb.Value) -> bool:
    return [field.name for field in shapes.fields_of(value.type)] == ["pointer", "vtable"]


def behind_trait(value: gdb.Value) -> gdb.Value | None:
    """Only gdb's own * can tell the type from the vtable."""
    gdb.set_convenience_variable("_rrscope_trait", value)
    with contextlib.suppress(gdb.error):
        return gdb.parse_and_eval("*$_rrscope_trait")
    return None


def inner(value: gdb.Value) -> gdb.Value | None:
    """What a reference, a smart pointer, a cell, a lock or an Option stands for."""
    if is_reference(value):
        return value.dereference()
    if is_trait_object(value):
        return behind_trait(value)
    name = library_name(value)
    if name == "Cow" and (held := variant(value)):
        return held[1]["__0"]
    if name in ("Option", "Result") and (held := variant(value)):
        if held[0] in ("None", "Err"):
            raise shapes.Absent(f"That {name} is {held[0]} here. value_origin says where it was set.")
        return payload(value)
    if name in ("Rc", "Arc") and (pointer := shapes.leaf(value["ptr"], gdb.TYPE_CODE_PTR)) is not None:
        if value["ptr"].type.sizeof > pointer.type.sizeof:  # what it holds has no fixed size
            return None
        counted = pointer.dereference()
        return counted["data" if name == "Arc" else "value"] if shapes.has(counted.type, "strong") else None
    if name in WRAPPED and shapes.has(value.type, WRAPPED[name]):
        held_value = value[WRAPPED[name]]
        return held_value["value"] if library_name(held_value) == "UnsafeCell" else held_value
    if name in ("MutexGuard", "RwLockWriteGuard"):
        return inner(value["lock"].dereference())
    if name in ("Ref", "RefMut", "RwLockReadGuard", "NonNull", "Pin"):
        pointer = shapes.leaf(value, gdb.TYPE_CODE_PTR)
        return None if pointer is None else pointer.dereference()
    number = shapes.leaf(value, gdb.TYPE_CODE_INT) if name.startswith("Atomic") else None
    return number.cast(gdb.lookup_type("bool")) if number is not None and re.search(r"AtomicBool$|<bool>$", shapes.name_of(value.type)) else number
