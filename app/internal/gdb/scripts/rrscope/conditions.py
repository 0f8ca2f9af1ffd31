"""Breakpoint conditions that gdb cannot evaluate by itself."""

import re

import gdb

from . import golang, operations, printers, shapes, tokens, values

# What gdb would take for unknown names. Without them it can still check a condition's own names.
OWN_WORDS = {
    r"\b(std::)?get<\d+>": "",
    r"\b(len|cap|string|Some|Ok|Err)\s*\(|\$(item|key)\s*\(": "(",
    r"\b(nil|None|NULL|nullptr|errno)\b|\$goroutine\b": "0",
    r"\.\([^()]*\)": "",
}
RUST_VARIANT = re.compile(r"\b(\w+::)*[A-Z]\w*::[A-Z]\w*(\s*\()?")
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


def is_in(point: gdb.Breakpoint, extension: str) -> bool:
    return any(location.source and location.source[0].endswith(extension) for location in point.locations)


def attach(number: int, condition: str, force: bool) -> None:
    """Without force, a name that no location knows is an error."""
    printers.load_all()
    point = next(point for point in gdb.breakpoints() if point.number == number)
    plain = without_own_words(condition)
    if not force and is_in(point, ".go"):
        check_go_names(point, plain)
    elif not force:
        check_names(point, plain)
    # gdb's Go parser gives true and false no particular value.
    if plain != condition or (is_in(point, ".go") and re.search(r"\b(true|false)\b", plain)) or not compiles(point, condition):
        _conditions.append(condition)
        condition = f"$_rrscope_holds({len(_conditions) - 1})"
    gdb.execute(f"condition -force {number} {condition}", to_string=True)


def check_names(point: gdb.Breakpoint, condition: str) -> None:
    if is_in(point, ".rs"):
        condition = RUST_VARIANT.sub(lambda found: found[2] or "0", condition)
    elif call := next((found[0] for found in RUST_VARIANT.finditer(condition) if found[2]), None):
        raise shapes.Unshown(f"A condition cannot call a function ({call.rstrip('( ')}). Compare variables and members instead.")
    gdb.execute(f"condition {point.number} {condition}", to_string=True)


def check_go_names(point: gdb.Breakpoint, condition: str) -> None:
    """gdb knows neither a package's variables nor those on the heap by the names that the source uses."""
    if tokens.split(condition) is None:
        raise shapes.Unshown("The brackets of the condition do not match.")
    places = [(gdb.block_for_pc(at.address), re.sub(r"\.[^/]*$", "", at.function or "")) for at in point.locations]
    for name, member in re.findall(r"(?<![\w.$'])([^\W\d]\w*)(?!\w*\s*\()(\.\w+)?", condition):
        spellings = [(block, s) for block, package in places for s in (name, f"&{name}", f"{package}.{name}", name + member)]
        known = name in ("true", "false") or any(gdb.lookup_symbol(s, block)[0] for block, s in spellings)
        if not known and not (member and golang.qualified(name, member[1:])):
            raise shapes.Unshown(f'No symbol "{name}" in current context.')
