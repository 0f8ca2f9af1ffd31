"""What the languages' modules have in common: containers, and reading them cheaply."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import gdb

PAGE = 4096
READ_AHEAD = 16  # pages
# A length above this comes from memory that is uninitialised or was freed.
MAX_LENGTH = 1 << 40

INTEGERS = (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_PTR, gdb.TYPE_CODE_ENUM, gdb.TYPE_CODE_BOOL, gdb.TYPE_CODE_CHAR)

# A value in a form that Python can compare.
Key = int | float | bytes | tuple["Key", ...]
# The addresses of a key, or 0, and of its element.
Slot = tuple[int, int]
# The address and the length of a string's bytes.
Span = tuple[int, int]


class Unshown(ValueError):
    """Its text says why there is no value, and what to try instead."""


class Absent(Unshown):
    """The element or payload is not there at this moment."""


class Memory:
    """Reads whole pages, because each read is a round trip to rr. It must not outlive one command."""

    def __init__(self) -> None:
        self.pages: dict[int, bytes] = {}

    def read(self, address: int, size: int) -> bytes:
        if size > PAGE:
            return bytes(gdb.selected_inferior().read_memory(address, size))
        number, at = divmod(address, PAGE)
        if size and number not in self.pages:
            self.fetch(number)
        found = self.pages[number][at : at + size] if size else b""
        return found if len(found) == size else found + self.read(address + len(found), size - len(found))

    def fetch(self, number: int) -> None:
        """Once it has become a long walk, the neighbouring pages will be wanted too."""
        first = number - number % READ_AHEAD
        if len(self.pages) >= 2 * READ_AHEAD:
            with contextlib.suppress(gdb.MemoryError):
                block = bytes(gdb.selected_inferior().read_memory(first * PAGE, READ_AHEAD * PAGE))
                self.pages.update((first + i, block[i * PAGE : (i + 1) * PAGE]) for i in range(READ_AHEAD))
        if number not in self.pages:
            self.pages[number] = bytes(gdb.selected_inferior().read_memory(number * PAGE, PAGE))

    def word(self, address: int, size: int = 8, signed: bool = False) -> int:
        return int.from_bytes(self.read(address, size), "little", signed=signed)


@dataclass
class Container:
    title: str
    count: int
    element: gdb.Type
    # The slots from a position on.
    slots: Callable[[int], Iterator[Slot]]
    key: gdb.Type | None = None
    # The only slots that can hold a key, if the container can tell without looking at all of them.
    candidates: Callable[[Key], Iterator[Slot] | None] = lambda _: None
    capacity: int | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.count < MAX_LENGTH:
            raise Unshown(f"It claims {self.count} elements, so it is not initialised yet, or was freed. Try another moment.")

    def entries(self, first: int = 0) -> Iterator[tuple[gdb.Value | None, gdb.Value]]:
        for key, element in itertools.islice(self.slots(first), max(0, self.count - first)):
            yield None if self.key is None else at(key, self.key), at(element, self.element)


def at(address: int, kind: gdb.Type) -> gdb.Value:
    return gdb.Value(address).cast(kind.pointer()).dereference()


def indexed(title: str, count: int, element: gdb.Type, address_of: Callable[[int], int]) -> Container:
    return Container(title, count, element, lambda first: ((0, address_of(i)) for i in range(first, count)))


def run(title: str, count: int, element: gdb.Type, start: int, capacity: int | None = None) -> Container:
    """Elements that lie side by side."""
    found = indexed(title, count, element, lambda i: start + i * element.sizeof)
    found.capacity = capacity
    return found


def skipping(walk: Callable[[], Iterator[Slot]]) -> Callable[[int], Iterator[Slot]]:
    return lambda first: itertools.islice(walk(), first, None)


def name_of(kind: gdb.Type) -> str:
    return kind.strip_typedefs().unqualified().name or ""


def code_of(value: gdb.Value) -> int:
    return int(value.type.strip_typedefs().code)


def fields_of(kind: gdb.Type) -> list[gdb.Field]:
    """The members that are stored in a value."""
    kind = kind.strip_typedefs()
    if kind.code not in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION):
        return []
    return [field for field in kind.fields() if hasattr(field, "bitpos")]


def has(kind: gdb.Type, name: str) -> bool:
    return any(
        field.name == name or ((field.is_base_class or not field.name) and has(field.type, name)) for field in fields_of(kind)
    )


def offset(kind: gdb.Type, name: str) -> int:
    return int(kind.strip_typedefs()[name].bitpos) // 8


def aligned(size: int, kind: gdb.Type) -> int:
    return size + -size % max(1, int(kind.alignof))


def leaf(value: gdb.Value, code: int) -> gdb.Value | None:
    """The first pointer or integer inside the wrappers that a library puts around one, which change between releases."""
    if code_of(value) == code:
        return value
    return next((found for field in fields_of(value.type) if (found := leaf(value[field], code)) is not None), None)


def number_in(value: gdb.Value, code: int) -> int:
    found = leaf(value, code)
    if found is None:
        raise Unshown(f"This release's {value.type} has a layout that is not known. Open its members with value_open.")
    return int(found)


def dereferenced(value: gdb.Value) -> gdb.Value:
    return value.referenced_value() if code_of(value) in (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF) else value


def quoted(text: bytes) -> str:
    """A literal that expressions read back as the same bytes."""
    escapes = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\t": "\\t", "\r": "\\r"}
    shown = (
        escapes.get(c) or (c if c.isprintable() else "".join(f"\\x{b:02x}" for b in c.encode(errors="surrogateescape")))
        for c in text.decode(errors="surrogateescape")
    )
    return f'"{"".join(shown)}"'
