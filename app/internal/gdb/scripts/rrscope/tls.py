"""Thread-local variables, where rr cannot find them: it asks libthread_db, which needs a dynamic glibc."""

import contextlib
import re
import struct

import gdb

from . import decoder, shapes

MISSING = re.compile(r"TLS|thread-local")
PT_TLS = 7
PROGRAM_HEADER = struct.Struct("<IIQQQQQQ")


def thread_pointer() -> int:
    pointer = int(gdb.newest_frame().read_register("fs_base"))
    if not pointer:
        raise shapes.Unshown("This thread has no thread-local storage yet. Run on to main first.")
    return pointer


def auxiliary(name: str) -> int:
    return int(re.findall(rf"{name}\s.*\s(\w+)$", gdb.execute("info auxv", to_string=True), re.MULTILINE)[0], 0)


def program_block() -> int:
    """On x86-64 the program's own thread-local variables end at the thread pointer."""
    start, count = auxiliary("AT_PHDR"), auxiliary("AT_PHNUM")
    for kind, _, _, address, _, _, size, alignment in PROGRAM_HEADER.iter_unpack(shapes.Memory().read(start, count * PROGRAM_HEADER.size)):
        if kind == PT_TLS:
            return thread_pointer() - int(size + (-address - size) % max(1, alignment))
    raise shapes.Unshown("The program has no thread-local variables of its own.")


def is_thread_local(name: str) -> bool:
    try:
        gdb.parse_and_eval(f"&{name}")
    except gdb.error as error:
        return bool(MISSING.search(str(error)))
    return False


def address_of(name: str) -> int | None:
    with contextlib.suppress(gdb.error):
        where = gdb.execute(f"info address {name}", to_string=True)
        if found := re.search(r"thread-local variable at offset (\w+) in the thread-local storage for `(.*)'", where):
            program = gdb.current_progspace().filename
            if not any(found[2] in (o.filename, o.username) and (o.owner or o).filename == program for o in gdb.objfiles()):
                raise shapes.Unshown(
                    f"{name} is thread-local in a library, and its place in this thread is not known. "
                    "Go to a moment after the thread has used it, or print a pointer to it."
                )
            return program_block() + int(found[1], 0)
        # Without debug info gdb gives the offset as if it were an address. A program with no loader has no other block.
        found = re.search(r"is at (0x\w+) in a file compiled without", where)
        if found and is_thread_local(name) and not auxiliary("AT_BASE"):
            return program_block() + int(found[1], 0)
    return None


def errno_offset() -> int | None:
    """__errno_location adds a constant, or one that the loader filled in, to the thread pointer."""
    with gdb.with_parameter("language", "c"), contextlib.suppress(gdb.error):
        total = 0
        for instruction in decoder.instructions(int(gdb.parse_and_eval("(long) &__errno_location")), 6):
            match instruction["mnemonic"], instruction["operands"]:
                case "ret", _:
                    return total
                case ("endbr64", _) | ("mov" | "add", [{"base": "rax"}, {"segment": "fs"}, *_]):
                    pass
                case "mov" | "add", [{"base": "rax"}, {"type": "immediate", "value": int(constant)}, *_]:
                    total += constant
                case "mov", [{"base": "rax"}, {"type": "memory", "base": "", "value": int(address)}, *_]:
                    total += shapes.Memory().word(address)
                case _:
                    break
    return None


def errno() -> gdb.Value:
    offset = errno_offset()
    address = address_of("errno") if offset is None else (thread_pointer() + offset) % 2**64
    if address is None:
        raise shapes.Unshown("errno cannot be found: no C library with symbols is loaded here. Run on to main, or look at the call's result.")
    return shapes.at(address, gdb.selected_inferior().architecture().integer_type(32))


def variable(name: str) -> gdb.Value | None:
    """For a name that gdb could not evaluate."""
    symbol = gdb.lookup_symbol(name)[0] or gdb.lookup_static_symbol(name)
    if name == "errno":
        return errno()
    address = address_of(name) if symbol and symbol.is_variable else None
    return None if address is None else shapes.at(address, symbol.type)
