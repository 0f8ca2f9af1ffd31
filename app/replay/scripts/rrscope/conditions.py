"""Breakpoint conditions that gdb cannot evaluate by itself."""

import re

import gdb

from . import operations, printers, shapes, tokens, values

# What gdb would take for unknown names. Without them it can still check a condition's own names.
OWN_WORDS = {
    r"\b(len|cap|Some|Ok|Err)\s*\(|\$(item|key)\s*\(": "(",
    r"\b(nil|None|NULL|nullptr|errno)\b|\$goroutine\b": "0",
    r"\.\([^()]*\)": "",
}
LITERAL = re.compile(r'"(\\.|[^"\\])*"|`[^`]*`')

_conditions: list[str] = []


class Holds(gdb.Function):
    """Test the condition with this number."""

    def invoke(self, number: gdb.Value) -> bool:
        try:
            return operations.holds(values.parse_present(_conditions[int(number)]))
        except shapes.Absent:
            return False
        except (gdb.error, ValueError) as error:
            # As in gdb: a location that lacks one of the names is passed over, and any other failure is a stop.
            if str(error).startswith("No symbol"):
                return False
            raise gdb.GdbError(str(error)) from None


Holds("_rrscope_holds")


def without_own_words(condition: str) -> str:
    text = LITERAL.sub("0", condition)
    for pattern, replacement in OWN_WORDS.items():
        text = re.sub(pattern, replacement, text)
    return text


def scope_of(location: gdb.BreakpointLocation) -> str:
    """agent-eval takes a line, but not an address. Without one it uses the selected frame, which does for registers and globals."""
    file, line = location.source or ("", 0)
    return f'-at "{file}":{line}, ' if file and file.isprintable() and '"' not in file else ""


def compiles(point: gdb.Breakpoint, condition: str) -> bool:
    """Whether rr can test it everywhere, which is far quicker, and means that it has only plain numbers and pointers."""
    try:
        for location in point.locations:
            gdb.execute(f"maintenance agent-eval {scope_of(location)}{condition}", to_string=True)
    except gdb.error:
        return False
    return bool(point.locations) or not re.search(r"[\[(]", condition)


def is_go(point: gdb.Breakpoint) -> bool:
    return any(location.source and location.source[0].endswith(".go") for location in point.locations)


def attach(number: int, condition: str, force: bool) -> None:
    """Without force, a name that no location knows is an error."""
    printers.load_all()
    point = next(point for point in gdb.breakpoints() if point.number == number)
    plain = without_own_words(condition)
    if not force and is_go(point):
        check_go_names(point, plain)
    elif not force:
        gdb.execute(f"condition {number} {plain}", to_string=True)
    if plain != condition or not compiles(point, condition):
        _conditions.append(condition)
        condition = f"$_rrscope_holds({len(_conditions) - 1})"
    gdb.execute(f"condition -force {number} {condition}", to_string=True)


def check_go_names(point: gdb.Breakpoint, condition: str) -> None:
    """gdb knows neither a package's variables nor those on the heap by the names that the source uses."""
    if tokens.split(condition) is None:
        raise shapes.Unshown("The brackets of the condition do not match.")
    places = [(gdb.block_for_pc(at.address), re.sub(r"\.[^/]*$", "", at.function or "")) for at in point.locations]
    for name, member in re.findall(r"(?<![\w.$'])([^\W\d]\w*)(?!\w*\s*\()(\.\w+)?", condition):
        spellings = [(block, s) for block, package in places for s in (name, f"&{name}", f"{package}.{name}", name + member)]
        if name not in ("true", "false") and not any(gdb.lookup_symbol(s, block)[0] for block, s in spellings):
            raise shapes.Unshown(f'No symbol "{name}" in current context.')
