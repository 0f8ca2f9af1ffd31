"""Breakpoint upkeep that GDB/MI has no command for."""

import contextlib

import gdb

from . import conditions, values

WATCHPOINTS = (gdb.BP_WATCHPOINT, gdb.BP_HARDWARE_WATCHPOINT, gdb.BP_READ_WATCHPOINT, gdb.BP_ACCESS_WATCHPOINT)


def catch_up(libraries: bool) -> None:
    """After a jump in time, load the libraries that are mapped now and read watched values again."""
    if libraries:
        gdb.execute("sharedlibrary", to_string=True)
    for point in gdb.breakpoints():
        if point.type in WATCHPOINTS and point.enabled:
            point.enabled = False
            point.enabled = True


def skip_to(number: int) -> None:
    """Use up numbers until the next breakpoint gets this one, so that ids survive a fresh gdb."""
    while int(gdb.convenience_variable("bpnum") or 0) < number - 1:
        gdb.Breakpoint("*0").delete()


def restore(
    number: int, command: str, enabled: bool, condition: str, ignore: int, script: list[str] | None, tid: int
) -> None:
    skip_to(number)
    gdb.execute(command, to_string=True)
    point = next((point for point in gdb.breakpoints() if point.number == number), None)
    if point is None:
        raise ValueError(f"Nothing was set by: {command}")
    if condition:
        conditions.attach(number, condition, force=True)
    if script and not command.startswith("dprintf"):
        point.commands = "\n".join(script)
    for thread in gdb.selected_inferior().threads():
        if thread.ptid[1] == tid:
            point.thread = thread.global_num
    point.ignore_count = ignore
    point.enabled = enabled


def plain_type(kind: gdb.Type) -> str:
    """A built-in type that shows the same bytes as nearly as it can."""
    integer = {1: "char", 2: "short", 4: "int", 8: "long"}.get(kind.sizeof)
    if kind.code == gdb.TYPE_CODE_PTR:
        return "void *"
    if kind.code == gdb.TYPE_CODE_FLT and kind.sizeof in (4, 8):
        return "float" if kind.sizeof == 4 else "double"
    if kind.code in values.INTEGERS and integer:
        return f"{'signed' if kind.is_signed else 'unsigned'} {integer}"
    return f"unsigned char[{kind.sizeof}]"


def pin(expression: str) -> str:
    value = values.dereferenced(values.parse(expression))
    if value.address is None:
        raise ValueError(f"{expression} is not in memory.")
    kind = value.type.strip_typedefs()
    typed = f"{{{value.type}}} {int(value.address):#x}"
    with gdb.with_parameter("language", "c++"), contextlib.suppress(gdb.error):
        if gdb.parse_and_eval(typed, global_context=True).type.strip_typedefs().unqualified() == kind.unqualified():
            return typed
    return f"{{{plain_type(kind)}}} {int(value.address):#x}"


def addresses(number: int) -> list[int]:
    point = next(point for point in gdb.breakpoints() if point.number == number)
    return [location.address for location in point.locations if location.enabled and location.address]
