"""Rust's values, much as {:?} would write them. gdb spells out every library type and its inner workings."""

import gdb

from . import rust, shapes, writers

# Enums whose variants are known without their path.
PRELUDE = ("Option", "Result", "Cow")


class Writer(writers.Writer):
    def text(self, value: gdb.Value, depth: int) -> str:
        kind = value.type.strip_typedefs()
        if kind.sizeof <= 16 and value.is_optimized_out:
            return "<optimized out>"
        if kind.code == gdb.TYPE_CODE_PTR:
            return self.pointer(value, depth)
        if kind.code == gdb.TYPE_CODE_ARRAY:
            return f"[{self.items(value, depth)}]"
        try:
            if kind.code == gdb.TYPE_CODE_STRUCT and (text := self.library(value, depth)):
                return text
        except (gdb.error, RuntimeError, KeyError) as error:
            if isinstance(error, gdb.MemoryError) or "optimized out" in str(error):
                raise  # anything else is another release's layout, whose members can still be shown
        if held := rust.variant(value):
            short = rust.library_name(value) in PRELUDE
            return self.members(held[0] if short else f"{kind.name}::{held[0]}", held[1], depth + short)
        if kind.code == gdb.TYPE_CODE_STRUCT and not any(field.artificial for field in shapes.fields_of(kind)):
            return self.members("" if shapes.name_of(kind).startswith("(") else shapes.name_of(kind), value, depth) or "()"
        return str(value.format_string(max_elements=max(1, self.elements), max_characters=self.characters, max_depth=depth))

    def members(self, title: str, value: gdb.Value, depth: int) -> str:
        fields = [field for field in shapes.fields_of(value.type) if not field.artificial]
        if not fields:
            return title
        is_tuple = fields[0].name == "__0"
        parts = (("" if is_tuple else f"{field.name}: ") + self.part(value[field], depth - 1) for field in fields)
        body = ", ".join(parts) if depth > 0 else "..."
        return f"{title}({body})" if is_tuple else f"{title} {{{body}}}"

    def pointer(self, value: gdb.Value, depth: int) -> str:
        kind = value.type.strip_typedefs()
        if kind.target().strip_typedefs().code == gdb.TYPE_CODE_FUNC:
            return str(value.format_string())
        if depth <= 0 or not int(value) or not kind.target().sizeof or (kind.name or "").startswith("*"):
            return hex(int(value))
        return f"{int(value):#x} &{self.part(value.dereference(), depth)}"

    def library(self, value: gdb.Value, depth: int) -> str:
        if (span := rust.string(value)) is not None:
            return self.string(*span)
        if (found := rust.container(value)) is not None:
            entries = (("" if key is None else f"[{self.part(key, depth - 1)}] = ", held) for key, held in found.entries())
            return f"{found.title}(size={found.count})" + (f" = {{{self.listed(entries, found.count, depth)}}}" if found.count else "")
        name = rust.library_name(value)
        if name == "NonNull":
            return hex(rust.pointer_of(value))
        if name in PRELUDE or (held := rust.inner(value)) is None:
            return ""
        if rust.is_trait_object(value):
            return f"{rust.pointer_of(value):#x} &{self.part(held, depth)}"
        if name in ("Rc", "Arc"):
            memory, counts = shapes.Memory(), rust.pointer_of(value)
            return f"{name}(strong={memory.word(counts)}, weak={memory.word(counts + 8) - 1}) = {self.part(held, depth)}"
        if name == "RefCell":
            return f"RefCell(borrow={shapes.number_in(value['borrow'], gdb.TYPE_CODE_INT)}) = {self.part(held, depth)}"
        return f"{name}({self.part(held, depth)})"
