"""gdb's refusals, as sentences with a way on."""

import re

import gdb

from . import tokens
from .shapes import Unshown

OPEN_IT = "value_open lists a value's parts, each with an expression for it."
EXPLANATIONS = {
    r"Could not find operator|Cannot resolve (method|function)|may be inlined|Couldn't find method|Could not find function named"
    r"|Could not find method|not a method|Invalid data type for function": (
        "That function or operator cannot be called: it was inlined, never compiled, or takes other arguments",
        f"Read the members that it would read. {OPEN_IT}",
    ),
    r"Cannot call functions|may-call-functions": ("A function cannot be called here", "Call it with print, or name a variable or member."),
    r"no member|no component|not a field|not a (structure|struct)|not found|Cannot access field|Attempting to access (named|anonymous)": (
        "It has no such member",
        OPEN_IT,
    ),
    r"[Cc]annot subscript|no such vector element|Index (less|greater)|not an array": ("It has no such element", OPEN_IT),
    r"syntax error|Syntax error|Unmatched|Unterminated|Unexpected|[Ee]xpected|Invalid (character|number)|Junk": (
        "That is not an expression that can be evaluated here",
        "Use variables, members, indexes, operators and casts, in the language of the selected frame.",
    ),
    r"unknown (return )?type": ("It has no debug info, so its type is not known", "Cast it, as in (int) name, or build with -g."),
    r"optimi[sz]ed out|not available|synthetic pointer": (
        "The compiler kept no copy of a part of this here",
        "Try an earlier moment in the function, the caller's frame, or a build with -O0.",
    ),
    r"TLS|thread-local": ("That thread-local variable cannot be found in this thread", "Print a pointer to it, or try a later moment."),
    r"type name as an expression|value of a typedef": (
        "That names a type or a module, not a value",
        "For a thread_local! key, stop inside its with() and print the closure's argument.",
    ),
    r"non-pointer|generic pointer": ("That is not a pointer to a known type", "Print it as it is, or cast it first, as in *(int *) p."),
    r"Structure has no component named operator|not a number or boolean|Invalid (cast|binary operation)|Invalid type combination": (
        "That operator does not apply to those types",
        f"Apply it to their members. {OPEN_IT}",
    ),
    r"not located in memory|not an lvalue|address of": ("It is not in memory here, so it has no address", "Print the value itself."),
}


def check_registers(expression: str) -> None:
    """gdb takes an unknown register for a variable of its own that was never set."""
    for _, name in tokens.TOKEN.findall(expression):
        if not re.fullmatch(r"\$(?!(item|key|goroutine)$)[a-zA-Z_]\w*", name) or gdb.parse_and_eval(name).type.code != gdb.TYPE_CODE_VOID:
            continue
        if wide := re.fullmatch(r"\$(?:zmm(\d+)|[xy]mm(?:1[6-9]|[23]\d)|k[0-7])", name):
            half = f"$ymm{wide[1]} is its low half. For the rest, print" if wide[1] and int(wide[1]) < 16 else "Print"
            raise Unshown(
                f"rr does not show AVX-512's registers, so {name} cannot be read. {half} the memory that it was loaded from or is stored to."
            )
        raise Unshown(f"{name} is not a register of this machine, and no value has been given to it. Call registers with all_registers to list them.")


def explained(error: gdb.error, expression: str) -> Exception:
    """The service adds the way on for an unknown name and for unmapped memory, as it knows more of the session."""
    said = str(error).strip().partition("\n")[0].rstrip(".")
    if said.startswith('No symbol "operator'):
        return Unshown(f"That operator was inlined or never compiled ({said}). Apply it to the values' members. {OPEN_IT}")
    if said.startswith(("No symbol", "Cannot access memory")):
        return gdb.error(f"{said}.")
    if gdb.current_language() == "go" and re.search(r"\.\w+\(", expression):
        return Unshown(f"Go's functions and methods cannot be called. Print the value itself: an error shows its message. {OPEN_IT}")
    if "$" in expression:
        check_registers(expression)
    for pattern, (cause, way_on) in sorted(EXPLANATIONS.items(), key=lambda item: "operator" not in item[0]):
        if re.search(pattern, said):
            return Unshown(f"{cause} ({said}). {way_on}")
    return Unshown(f"{said}. Try a simpler part of the expression first. {OPEN_IT}")
