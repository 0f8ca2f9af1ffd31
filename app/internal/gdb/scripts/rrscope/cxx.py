"""libstdc++'s containers, read from memory: their operators are often inlined or were never instantiated."""

import contextlib
import itertools
import re
from collections.abc import Callable, Iterator

import gdb

from . import shapes
from .shapes import Container, Key, Memory, Slot, Span

TEMPLATE = re.compile(r"(?:std|__gnu_cxx)::(?:__cxx11::|__detail::)?(\w+)<")
STRINGS = {"basic_string": "_M_string_length", "basic_string_view": "_M_len"}
LINK = 8
# A node of a tree starts with its colour and these links.
PARENT, LEFT, RIGHT, TREE_NODE = 8, 16, 24, 32


def template_of(value: gdb.Value) -> str:
    found = TEMPLATE.match(shapes.name_of(value.type))
    return found[1] if found else ""


def argument(value: gdb.Value, number: int) -> gdb.Type:
    return value.type.strip_typedefs().template_argument(number)


def string(value: gdb.Value) -> Span | None:
    length = STRINGS.get(template_of(value))
    if length is None or not shapes.has(value.type, length) or "<char," not in shapes.name_of(value.type):
        return None
    return shapes.number_in(value, gdb.TYPE_CODE_PTR), int(value[length])


def vector(value: gdb.Value) -> Container | None:
    start, finish, end = (value["_M_impl"][name] for name in ("_M_start", "_M_finish", "_M_end_of_storage"))
    if shapes.code_of(start) != gdb.TYPE_CODE_PTR:  # vector<bool>, whose elements have no address
        return None
    return shapes.run("std::vector", int(finish - start), argument(value, 0), int(start), int(end - start))


def array(value: gdb.Value) -> Container | None:
    if value.address is None:
        return None
    return shapes.run("std::array", int(argument(value, 1)), argument(value, 0), int(value.address))


def span(value: gdb.Value) -> Container:
    extent = value["_M_extent"]
    count = extent["_M_extent_value"] if shapes.has(extent.type, "_M_extent_value") else argument(value, 1)
    return shapes.run("std::span", int(count), argument(value, 0), int(value["_M_ptr"]))


def deque(value: gdb.Value) -> Container:
    start, finish = value["_M_impl"]["_M_start"], value["_M_impl"]["_M_finish"]
    element, memory = argument(value, 0), Memory()
    each, skipped = int(start["_M_last"] - start["_M_first"]), int(start["_M_cur"] - start["_M_first"])
    count = int(finish["_M_node"] - start["_M_node"]) * each + int(finish["_M_cur"] - finish["_M_first"]) - skipped
    blocks = int(start["_M_node"])

    def address_of(index: int) -> int:
        block, place = divmod(skipped + index, each)
        return memory.word(blocks + block * LINK) + place * int(element.sizeof)

    return shapes.indexed("std::deque", count, element, address_of)


def linked(memory: Memory, node: int, count: int) -> Iterator[int]:
    """The nodes after this one, where each starts with a pointer to the next."""
    for _ in range(count):
        if not (node := memory.word(node)):
            return
        yield node


def linked_list(value: gdb.Value) -> Container:
    head, element, memory = value["_M_impl"]["_M_node"], argument(value, 0), Memory()
    count, start = int(head["_M_size"]), shapes.aligned(2 * LINK, element)
    slots = shapes.skipping(lambda: ((0, node + start) for node in linked(memory, int(head.address), count)))
    return Container("std::list", count, element, slots)


def keyed(
    value: gdb.Value, stored: gdb.Type, count: int, links: int, nodes: Callable[[], Iterator[int]]
) -> tuple[Container, Callable[[int], Slot]]:
    """A map or set of nodes that hold so many bytes of links and then what is stored, and the slot of a node."""
    start, is_map = shapes.aligned(links, stored), template_of(value).endswith("map")
    second = shapes.offset(stored, "second") if is_map else 0

    def slot(node: int) -> Slot:
        return node + start, node + start + second

    slots = shapes.skipping(lambda: map(slot, nodes()))
    key = argument(value, 0) if is_map else None
    return Container(f"std::{template_of(value)}", count, argument(value, int(is_map)), slots, key), slot


def tree(value: gdb.Value) -> Container:
    inner, memory = value["_M_t"], Memory()
    root = int(inner["_M_impl"]["_M_header"]["_M_parent"])

    def in_order() -> Iterator[int]:
        above, node = list[int](), root
        while node or above:
            while node and len(above) < 128:  # no sound tree is deeper
                above.append(node)
                node = memory.word(node + LEFT)
            yield (node := above.pop())
            node = memory.word(node + RIGHT)

    found, slot = keyed(value, argument(inner, 1), int(inner["_M_impl"]["_M_node_count"]), TREE_NODE, in_order)
    kind = argument(value, 0)

    def descend(key: int | bytes) -> Iterator[Slot]:
        node = root
        for _ in range(128):
            if not node:
                return
            yield slot(node)
            held = shapes.at(slot(node)[0], kind)
            text = string(held)
            before = key < int(held) if isinstance(key, int) else text is not None and key < memory.read(*text)
            node = memory.word(node + (LEFT if before else RIGHT))

    def candidates(key: Key) -> Iterator[Slot] | None:
        is_number = isinstance(key, int) and kind.strip_typedefs().code == gdb.TYPE_CODE_INT
        is_text = isinstance(key, bytes) and string(gdb.Value(bytes(kind.sizeof), kind)) is not None
        return descend(key) if isinstance(key, int | bytes) and (is_number or is_text) else None

    if shapes.name_of(argument(inner, 3)).startswith("std::less<") and "multi" not in found.title:
        found.candidates = candidates
    return found


def hashed(value: gdb.Value) -> Container:
    inner, memory = value["_M_h"], Memory()
    count, head = int(inner["_M_element_count"]), int(inner["_M_before_begin"].address)
    found, slot = keyed(value, argument(inner, 1), count, LINK, lambda: linked(memory, head, count))
    kind = argument(value, 0).strip_typedefs()
    buckets, is_number = int(inner["_M_bucket_count"]), kind.code == gdb.TYPE_CODE_INT and kind.sizeof <= 8

    def key_in(node: int) -> int | bytes:
        span = None if is_number else string(shapes.at(slot(node)[0], kind))
        return memory.word(slot(node)[0], kind.sizeof, kind.is_signed) if span is None else memory.read(*span)

    def bucket(number: int) -> Iterator[Slot]:
        before = memory.word(int(inner["_M_buckets"]) + number * LINK)
        nodes = linked(memory, before, count if before else 0)
        return map(slot, itertools.takewhile(lambda node: standard_hash(key_in(node)) % buckets == number, nodes))

    def candidates(key: Key) -> Iterator[Slot] | None:
        fits = is_number if isinstance(key, int) else string(gdb.Value(bytes(kind.sizeof), kind)) is not None
        return bucket(standard_hash(key) % buckets) if isinstance(key, int | bytes) and fits else None

    if buckets and shapes.name_of(argument(inner, 5)).startswith("std::hash<"):
        found.candidates = candidates
    return found


def standard_hash(key: int | bytes) -> int:
    """An integer is its own std::hash. A string's is MurmurHash64A, with a seed that the ABI fixes."""
    if isinstance(key, int):
        return key % 2**64
    factor, whole = 0xC6A4A7935BD1E995, len(key) & ~7

    def mixed(number: int) -> int:
        number = number * factor % 2**64
        return number ^ number >> 47

    state = 0xC70F6907 ^ len(key) * factor % 2**64
    for at in range(0, whole, 8):
        state = (state ^ mixed(int.from_bytes(key[at : at + 8], "little")) * factor) * factor % 2**64
    if whole < len(key):
        state = (state ^ int.from_bytes(key[whole:], "little")) * factor % 2**64
    return mixed(state ^ state >> 47)


CONTAINERS: dict[str, Callable[[gdb.Value], Container | None]] = {
    "vector": vector,
    "array": array,
    "span": span,
    "deque": deque,
    "list": linked_list,
    **dict.fromkeys(("map", "multimap", "set", "multiset"), tree),
    **dict.fromkeys(("unordered_map", "unordered_multimap", "unordered_set", "unordered_multiset"), hashed),
    **dict.fromkeys(("stack", "queue", "priority_queue"), lambda value: container(value["c"])),
}


def container(value: gdb.Value) -> Container | None:
    read = CONTAINERS.get(template_of(value))
    return read(value) if read else None


def most_derived(value: gdb.Value) -> gdb.Value:
    """The whole object of which a base class with virtual functions is a part."""
    with contextlib.suppress(gdb.error, RuntimeError):
        if gdb.current_language() == "c++" and shapes.code_of(value) == gdb.TYPE_CODE_STRUCT and value.address is not None:
            if (whole := value.dynamic_type) != value.type:
                return value.address.dynamic_cast(whole.pointer()).dereference()
    return value


def pointer_in(value: gdb.Value) -> gdb.Value | None:
    """The plain pointer in a smart one."""
    name = template_of(value)
    if name in ("shared_ptr", "weak_ptr"):
        return value["_M_ptr"]
    return shapes.leaf(value["_M_t"], gdb.TYPE_CODE_PTR) if name == "unique_ptr" and value.type.sizeof == LINK else None


def inner(value: gdb.Value) -> gdb.Value | None:
    """What a smart pointer, an optional or an iterator stands for."""
    if (pointer := pointer_in(value)) is not None:
        if not int(pointer):
            raise shapes.Absent("That smart pointer is null here. value_origin says where it was set.")
        return pointer.dereference()
    match template_of(value):
        case "optional":
            if not value["_M_payload"]["_M_engaged"]:
                raise shapes.Absent("That optional is empty here. value_history lists when it was set.")
            return value["_M_payload"]["_M_payload"]["_M_value"]
        case "atomic" if value.address is not None:
            return shapes.at(int(value.address), argument(value, 0))
        case "reference_wrapper" | "__normal_iterator" | "_Deque_iterator":
            pointer = shapes.leaf(value, gdb.TYPE_CODE_PTR)
            return None if pointer is None else pointer.dereference()
        case "_Rb_tree_iterator" | "_Rb_tree_const_iterator":
            links = TREE_NODE
        case "_List_iterator" | "_List_const_iterator":
            links = 2 * LINK
        case "_Node_iterator" | "_Node_const_iterator":
            links = LINK
        case _:
            return None
    stored = argument(value, 0)
    return shapes.at(shapes.number_in(value, gdb.TYPE_CODE_PTR) + shapes.aligned(links, stored), stored)
