"""What the writers of Go's and Rust's values have in common."""

import abc
from collections.abc import Iterator

import gdb

from . import shapes


class Writer(abc.ABC):
    """Writes a value within a budget of elements for the whole of it."""

    def __init__(self, elements: int, characters: int) -> None:
        self.elements, self.characters = elements, characters

    @abc.abstractmethod
    def text(self, value: gdb.Value, depth: int) -> str: ...

    def part(self, value: gdb.Value, depth: int) -> str:
        """A part that cannot be read does not hide the others."""
        try:
            return self.text(value, depth)
        except (gdb.error, shapes.Unshown) as error:
            return "<optimized out>" if "optimized out" in str(error) else f"<{str(error).partition('. ')[0]}>"

    def string(self, address: int, length: int) -> str:
        if not 0 <= length < shapes.MAX_LENGTH:
            raise shapes.Unshown(f"It claims {length} bytes, so it is not initialised yet. Try a later moment.")
        return shapes.quoted(shapes.Memory().read(address, min(length, self.characters))) + "..." * (length > self.characters)

    def listed(self, parts: Iterator[tuple[str, gdb.Value]], count: int, depth: int) -> str:
        shown: list[str] = []
        while len(shown) < count and depth > 0 and self.elements > 0 and (part := next(parts, None)):
            self.elements -= 1
            shown.append(part[0] + self.part(part[1], depth - 1))
        return ", ".join(shown + ["..."] * (len(shown) < count))

    def items(self, array: gdb.Value, depth: int) -> str:
        count = array.type.strip_typedefs().range()[1] + 1
        return self.listed((("", array[i]) for i in range(count)), count, depth)
