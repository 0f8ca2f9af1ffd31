"""Conditions on a change of a value: its old and new contents, and the thread."""

import contextlib
import re
from typing import TypedDict

import gdb

from . import breakpoints, conditions, operations, shapes

ROLES = {"old": "old", "before": "old", "new": "new", "after": "new", "thread": "thread", "thread_id": "thread"}
CONSTANTS = {"NULL": "0", "nullptr": "0", "nil": "0"}
TOKEN = re.compile(conditions.LITERAL.pattern + r"|'(\\.|[^'\\])*'|\d[\w.]*|\.\s*\w+|(?P<name>\$?[^\W\d]\w*(::\w+)*)")
FOLLOWS_POINTER = re.compile(r"->|(^|[^\w\s)\]])\s*\*\s*[\w($]")
ADVICE = "A condition here has old, new, thread and constants, as in new < 0. To test other memory, use calls on the line."


class Change(TypedDict):
    old: str
    new: str
    thread: int


class Prepared(TypedDict):
    text: str
    code: list[str]


def type_of(pinned: str) -> gdb.Type:
    return gdb.parse_and_eval(pinned, global_context=True).type


def spell(token: re.Match[str]) -> str:
    """Other variables are refused, because they would be read at the wrong time."""
    name = token["name"]
    if name in ROLES:
        return f"$_rrscope_{ROLES[name]}"
    if name is None or name in CONSTANTS:
        return CONSTANTS.get(token[0], token[0])
    symbol = gdb.lookup_symbol(name)[0]
    if name.startswith("$") or (symbol is not None and (symbol.is_variable or symbol.is_argument)):
        raise shapes.Unshown(f"The condition names {name}. {ADVICE}")
    return f"({int(symbol.value())})" if symbol is not None and symbol.is_constant else name


def prepare(pinned: str, expression: str, condition: str) -> Prepared:
    """The expression itself stands for the new value. The code, if any, has the three in rax, rbx and rcx."""
    if expression not in ROLES:
        condition = re.sub(rf"(?<![\w.>]){re.escape(expression)}(?!\w)", "new", condition)
    with gdb.with_parameter("language", "c++"):
        kind, text = type_of(pinned), TOKEN.sub(spell, condition)
        plain = kind.strip_typedefs()
        is_pointer, bare = plain.code == gdb.TYPE_CODE_PTR, conditions.LITERAL.sub("0", text)
        if FOLLOWS_POINTER.search(bare) or (is_pointer and re.search(r'[\["]', text)):
            raise shapes.Unshown(f"The condition follows a pointer. {ADVICE}")
        try:
            holds(text, kind, Change(old="00" * kind.sizeof, new="00" * kind.sizeof, thread=1))
        except gdb.error as error:
            if "Division by zero" not in str(error):
                raise shapes.Unshown(f"The condition cannot be evaluated: {error} {ADVICE}") from None
        whole = plain.code in shapes.INTEGERS or (is_pointer and not re.search(r"[-+]", bare))
        return Prepared(text=text, code=compiled(text, plain) if whole and kind.sizeof <= 8 else [])


def compiled(text: str, kind: gdb.Type) -> list[str]:
    integer = "unsigned long" if kind.code == gdb.TYPE_CODE_PTR else breakpoints.plain_type(kind)
    for role, register in (("old", f"({integer}) $rax"), ("new", f"({integer}) $rbx"), ("thread", "(int) $rcx")):
        text = text.replace(f"$_rrscope_{role}", f"({register})")
    with contextlib.suppress(gdb.error):
        return re.findall(r"^\s*(\d+\s+.+?)\s*$", gdb.execute(f"maintenance agent-eval {text}", to_string=True), re.MULTILINE)
    return []


def holds(text: str, kind: gdb.Type, change: Change) -> bool:
    gdb.set_convenience_variable("_rrscope_old", gdb.Value(bytes.fromhex(change["old"]), kind))
    gdb.set_convenience_variable("_rrscope_new", gdb.Value(bytes.fromhex(change["new"]), kind))
    gdb.set_convenience_variable("_rrscope_thread", change["thread"])
    return operations.holds(gdb.parse_and_eval(text, global_context=True))


def test(pinned: str, text: str, changes: list[Change]) -> list[bool | None]:
    results: list[bool | None] = []
    with gdb.with_parameter("language", "c++"):
        kind = type_of(pinned)
        for change in changes:
            try:
                results.append(holds(text, kind, change))
            except gdb.error:
                results.append(None)
    return results
