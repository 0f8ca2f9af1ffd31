"""Expressions as a programmer types them.

gdb still does the parsing that it can. The parts that it cannot evaluate, such as m["key"], are evaluated here and
replaced by convenience variables. One that is in memory is replaced by a pointer to it, and so keeps its address.
"""

import contextlib
import itertools
import operator
import re

import gdb

from . import cpython, cxx, golang, goroutines, languages, operations, pyframes, rust, shapes, tls, tokens
from .shapes import Absent, Key, Unshown
from .tokens import Token

COMPARISONS = {"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
NULLS = ("nil", "nullptr", "NULL")
VARIANT = re.compile(r"Some|Ok|Err|(\w+::)*[A-Z]\w*::[A-Z]\w*")
# Rust's methods that give an Option of an element.
LOOKUPS = ("get", "first", "last", "front", "back")
# They bind more loosely than ||, so an expression that has one is left whole.
LOOSE = re.compile(r",|[-+*/%&|^]?=|<<=|>>=|operator|.*::operator")
HAS_CALL = re.compile(r"\w\s*\(")
STD_GET = re.compile(r"(?:std::)?get<(\d+)>\(")
POSITIONAL = ("$item", "$key")


class Evaluation:
    def __init__(self) -> None:
        self.language = gdb.current_language()
        self.bound = itertools.count()

    def bind(self, value: gdb.Value) -> str:
        name = f"_rrscope{next(self.bound)}"
        in_memory = value.address is not None and shapes.code_of(value) not in (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF)
        if in_memory and shapes.code_of(value) in shapes.INTEGERS and value.type.sizeof <= 8:
            with contextlib.suppress(gdb.error):  # a bit-field has the address of its neighbours too
                in_memory = int(value) == int(value.address.dereference())
        gdb.set_convenience_variable(name, value.address if in_memory else value)
        return f"(*${name})" if in_memory else f"${name}"

    def value(self, words: list[Token]) -> gdb.Value:
        found = self.logic(words)
        return gdb.parse_and_eval(self.rewrite(words)) if found is None else found

    def logic(self, words: list[Token]) -> gdb.Value | None:
        """The operators that must not evaluate all their operands, or whose operands may be strings."""
        if any(LOOSE.fullmatch(word.text) for word in words):
            return None
        if marks := tokens.positions(words, "?"):
            colons = tokens.positions(words, ":")
            if len(marks) > 1 or len(colons) != 1:
                return None
            chosen = operations.holds(self.value(words[: marks[0]]))
            return self.value(words[marks[0] + 1 : colons[0]] if chosen else words[colons[0] + 1 :])
        for word, decisive in (("||", True), ("&&", False)):
            if found := [i for i in tokens.positions(words, word) if 0 < i < len(words) - 1]:
                sides = words[: found[0]], words[found[0] + 1 :]
                decided = any(operations.holds(self.value(side)) == decisive for side in sides)
                return operations.truth(decided == decisive)
        # Two angle brackets may be a template's, and these bit operators bind more loosely in C than in Go or Rust.
        found = tokens.positions(words, "==", "!=") or tokens.positions(words, *COMPARISONS)
        loose = self.language not in ("go", "rust") and any(ends_operand(words[i - 1]) for i in tokens.positions(words, "&", "|", "^") if i)
        if len(found) == 1 and 0 < found[0] < len(words) - 1 and not loose:
            return self.compare(words[: found[0]], words[found[0]].text, words[found[0] + 1 :])
        return None

    def literal(self, words: list[Token]) -> Key | None:
        """What gdb has no value for, or would have to allocate in the program."""
        if len(words) == 1 and words[0].is_string():
            return tokens.unquoted(words[0].text)
        if self.language != "rust" or not words:
            return None
        if words[0].text == "&":
            return self.literal(words[1:])
        if [word.text for word in words] == ["None"]:
            return b"None", ()
        variant = VARIANT.fullmatch(words[0].text)
        if variant and len(words) == 2 and words[1].text == "(":
            return variant[0].rpartition("::")[2].encode(), tuple(map(self.key, tokens.arguments(words[1].inside or [])))
        if variant and len(words) == 1 and self.peek(variant[0])[1] is None:  # else it is a constant
            return variant[0].rpartition("::")[2].encode(), ()
        if words[0].is_string() and [word.text for word in words[1:]] in ([".", name, "("] for name in ("to_string", "into", "to_owned")):
            return tokens.unquoted(words[0].text)
        return None

    def key(self, words: list[Token]) -> Key:
        if (found := self.literal(words)) is not None:
            return found
        if self.language == "rust" and words and words[0].text == "&":
            return self.key(words[1:])
        if len(words) == 1 and words[0].inside and (words[0].text == "{" or tokens.positions(words[0].inside, ",")):
            return tuple(self.key(part) for part in tokens.arguments(words[0].inside))
        return languages.key_of(self.value(words), shapes.Memory())

    def operand(self, words: list[Token]) -> gdb.Value | Key | None:
        """None stands for a null pointer."""
        if len(words) == 1 and words[0].text in NULLS:
            return None
        if self.is_lookup(words[-3:]):
            try:
                return b"Some", (self.key(words),)
            except Absent:
                return b"None", ()
        try:
            return self.plain(self.value(words)) if (found := self.literal(words)) is None else found
        except operations.AbsentKey as absent:
            if self.language != "go":
                raise
            return gdb.Value(bytes(absent.element.sizeof), absent.element)

    def is_lookup(self, step: list[Token]) -> bool:
        """Such a step gives the element itself, so whether it is there must be asked before it is taken."""
        is_call = self.language == "rust" and len(step) == 3 and step[0].text == "." and step[2].text == "("
        return is_call and step[1].text in LOOKUPS and bool(step[2].inside) == (step[1].text == "get")

    def plain(self, value: gdb.Value) -> gdb.Value:
        value = shapes.dereferenced(value)
        held = cxx.inner(value) if cxx.template_of(value) == "atomic" else None
        return value if held is None else held

    def compare(self, left: list[Token], sign: str, right: list[Token]) -> gdb.Value:
        if sign in ("==", "!=") and (search := as_contains(left, right)):
            return operations.truth(operations.holds(self.value(search)) == (sign == "!="))
        try:
            sides = [self.operand(left), self.operand(right)]
        except Absent:  # so that a condition waits for the element to be there
            return operations.truth(sign == "!=")
        found = [side for side in sides if isinstance(side, gdb.Value)]
        if any(side is None for side in sides):
            null = operations.is_null(found[0]) if found else True
            if null is None:
                null = not operations.holds(found[0])
            return operations.truth(COMPARISONS[sign](not null, False))
        if len(found) == 2 and not any(map(self.compares_by_contents, found)):
            return gdb.parse_and_eval(f"{self.bind(found[0])} {sign} {self.bind(found[1])}")
        keys = [languages.key_of(side, shapes.Memory()) if isinstance(side, gdb.Value) else side for side in sides if side is not None]
        if sign not in ("==", "!=") and not all(isinstance(key, bytes) for key in keys) and not all(isinstance(key, int | float) for key in keys):
            raise Unshown(f"Only numbers and strings can be compared with {sign}. Compare one of their members.")
        if found and not languages.alike(*keys) and not any(map(may_vary, found)):
            raise Unshown(f"A {found[0].type} cannot be compared with that. Print both sides to see what they are.")
        return operations.truth(COMPARISONS[sign](*keys))

    def compares_by_contents(self, value: gdb.Value) -> bool:
        """C++ classes have their own ==, which gdb can call."""
        if languages.string(value) is not None:
            return True
        return self.language in ("go", "rust") and shapes.code_of(value) in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_ARRAY)

    def rewrite(self, words: list[Token]) -> str:
        out, at = "", 0
        while at < len(words):
            word = words[at]
            is_member = at > 0 and words[at - 1].text in (".", "->", "::", "struct", "union", "enum", "class", "as")
            if is_member or not (word.is_name() or word.text == "(" or word.text.startswith("'")):
                out, at = out + word.space + self.token(word), at + 1
                continue
            prefix = words[at - 1].text if at > 0 and (at == 1 or not ends_operand(words[at - 2])) else ""
            text, at = self.chain(words, at)
            out += word.space + self.under(prefix, text)
        return out

    def under(self, prefix: str, text: str) -> str:
        """Prepare a smart pointer or the like for a * or a ! before it."""
        if prefix not in ("*", "!") or self.language == "c":
            return text
        text, value = self.peek(text)
        if value is None or shapes.code_of(value := shapes.dereferenced(value)) != gdb.TYPE_CODE_STRUCT:
            return text
        if prefix == "!":
            with contextlib.suppress(Unshown):
                return self.bind(operations.truth(operations.holds(value)))
            return text
        held = languages.inner(value)
        return text if held is None or held.address is None else self.bind(held.address)

    def token(self, word: Token) -> str:
        if word.inside is None:
            return word.text
        if word.text == "{":
            return tokens.join([word]).lstrip()
        parts = (self.rewrite(part) if (found := self.logic(part)) is None else self.bind(found) for part in tokens.arguments(word.inside))
        return word.text + ",".join(parts) + tokens.CLOSERS[word.text]

    def peek(self, text: str) -> tuple[str, gdb.Value | None]:
        """Evaluate the start of a chain, if it is a value, and see that no function in it is called twice."""
        try:
            value = gdb.parse_and_eval(text)
        except gdb.error:
            return text, None
        return self.bind(value) if HAS_CALL.search(text) else text, value

    def chain(self, words: list[Token], at: int) -> tuple[str, int]:
        """A name or a group, with the members, indexes and calls that follow it."""
        first, called = words[at], words[at + 1].inside if at + 1 < len(words) and words[at + 1].text == "(" else None
        if called is not None and first.text == "(":  # a cast
            return self.token(first), at + 1
        if called is not None and (found := self.builtin(first.text, called)) is not None:
            text, at = self.bind(found), at + 2
        elif get := STD_GET.fullmatch("".join(word.text for word in words[at : at + 5])):
            text, at = self.bind(operations.std_get(self.value(words[at + 4].inside or []), int(get[1]))), at + 5
        elif (found := self.imported(words[at : at + 3])) is not None:
            text, at = self.bind(found), at + 3
        else:
            found = self.named(first.text) if first.is_name() and called is None else None
            text, at = self.token(first) if found is None else self.bind(found), at + 1
        while step := step_at(words, at):
            text, value = (text, None) if step[0].text == "(" else self.peek(text)
            after = step_at(words, at + len(step))
            if value is not None and (found := self.two_steps(value, step, after)) is not None:
                step += after
            else:
                found = None if value is None else self.step(value, step)
            text = text + "".join(word.space + self.token(word) for word in step) if found is None else self.bind(found)
            at += len(step)
        return text, at

    def two_steps(self, value: gdb.Value, step: list[Token], after: list[Token]) -> gdb.Value | None:
        """Where the first gives an iterator or an Option, which would have to be made in the program."""
        second = after[1].text if len(after) > 1 else ""
        if second == "second" and len(step) == 3 and step[1].text == "find" and self.language == "c++":
            return self.step(value, [step[0], Token("", "at"), step[2]])
        if second not in ("is_some", "is_none") or not self.is_lookup(step):
            return None
        try:
            return None if self.step(value, step) is None else operations.truth(second == "is_some")
        except Absent:
            return operations.truth(second == "is_none")

    def imported(self, words: list[Token]) -> gdb.Value | None:
        """Go's pkg.Name."""
        if self.language != "go" or not re.fullmatch(r"\w+ \. \w+", " ".join(word.text for word in words)):
            return None
        if self.named(words[0].text) is not None or self.peek(words[0].text)[1] is not None:
            return None
        name = golang.qualified(words[0].text, words[2].text)
        return golang.variable(name) if name else None

    def named(self, name: str) -> gdb.Value | None:
        """A variable that gdb cannot find by its name."""
        if name.startswith("$"):
            return gdb.Value(goroutines.chosen() or goroutines.running(gdb.selected_thread().ptid[1])) if name == "$goroutine" else None
        if self.language == "go":
            if name in ("true", "false"):  # gdb's Go parser gives these no particular value
                return operations.truth(name == "true")
            with contextlib.suppress(RuntimeError):  # the frame has no debug info
                return golang.named(name)
        try:
            gdb.parse_and_eval(name)
        except gdb.error as error:
            if name == "errno" or tls.MISSING.search(str(error)):
                return tls.variable(name)
            if str(error).startswith("No symbol"):
                return gdb.Value(0) if name == "NULL" else pyframes.variable(name)
        return None

    def builtin(self, name: str, inside: list[Token]) -> gdb.Value | None:
        parts = tokens.arguments(inside)
        if name in POSITIONAL and len(parts) == 2:
            return operations.by_position(self.value(parts[0]), int(self.value(parts[1])), name == "$key")
        if name == "string" and self.language == "go" and len(parts) == 1:
            return operations.as_text(self.value(parts[0]))
        if name not in ("len", "cap") or len(parts) != 1 or getattr(gdb.lookup_symbol(name)[0], "is_function", False):
            return None
        value = self.value(parts[0])
        found = languages.container_in(value)
        result = None if found is None else operations.container_method(found, name, [])
        if result is None and name == "len" and (length := cpython.length(value)) is not None:
            return gdb.Value(length)
        if result is None:
            raise Unshown(f"{name} does not apply to a {value.type}. Print the value itself.")
        return result

    def step(self, value: gdb.Value, step: list[Token]) -> gdb.Value | None:
        """None leaves the step to gdb."""
        inside = step[-1].inside
        if step[0].text == "[":
            return self.index(value, inside or [])
        if step[1].text == "(":
            return operations.asserted(value, tokens.join(inside or []).strip())
        name, value = step[1].text, shapes.dereferenced(value)
        if step[0].text == "->" and shapes.code_of(value) == gdb.TYPE_CODE_PTR:
            value = value.dereference()
        if inside is None:
            return operations.member(value, name)
        if name not in operations.METHODS:
            return None
        with contextlib.suppress(gdb.error):  # then it is not one of the standard methods
            keys = [] if name in ("load", "expect") else [self.key(part) for part in tokens.arguments(inside)] if is_standard(value) else None
            return None if keys is None else operations.method(value, name, keys)
        return None

    def index(self, value: gdb.Value, inside: list[Token]) -> gdb.Value | None:
        if self.language in ("c", "c++") and shapes.code_of(shapes.dereferenced(value)) == gdb.TYPE_CODE_ARRAY:
            return None  # C lets an index pass the end, and that is often the bug
        found = languages.container_in(value)
        if found is None:
            return self.printed_element(value, inside)
        ranges = [] if tokens.positions(inside, "?") else tokens.positions(inside, ":", "..", "..=")
        if not ranges:
            return operations.index(value, self.key(inside))
        start, end = (int(self.value(side)) if side else None for side in (inside[: ranges[0]], inside[ranges[0] + 1 :]))
        return operations.part(found, start or 0, end + 1 if end is not None and inside[ranges[0]].text == "..=" else end)

    def printed_element(self, value: gdb.Value, inside: list[Token]) -> gdb.Value | None:
        if cxx.template_of(value := shapes.dereferenced(value)) == "bitset":
            return operations.bit(value, int(self.value(inside)))
        if not shapes.name_of(value.type).startswith("std::vector<bool"):
            return None
        return operations.by_position(value, int(self.value(inside)), False)


def is_standard(value: gdb.Value) -> bool:
    """Whether a method could be a library's, so that the arguments of the user's own are evaluated only once."""
    return gdb.current_language() in ("rust", "go") or shapes.name_of(value.type).startswith("std::")


def as_contains(left: list[Token], right: list[Token]) -> list[Token] | None:
    """m.contains(k), for m.find(k) and m.end()."""
    same = len(left) > 3 and tokens.join(left[:-2]).strip() == tokens.join(right[:-2]).strip()
    if not same or [word.text for word in left[-2:] + right[-2:]] != ["find", "(", "end", "("]:
        return None
    return [*left[:-2], Token("", "contains"), left[-1]]


def may_vary(value: gdb.Value) -> bool:
    """Whether a value can be a string at one time and something else at another."""
    return golang.is_interface(value) or shapes.code_of(value) == gdb.TYPE_CODE_PTR and not rust.is_reference(value)


def ends_operand(word: Token) -> bool:
    return word.inside is not None or bool(re.match(r"""[\w$"']""", word.text))


def step_at(words: list[Token], at: int) -> list[Token]:
    """[i], (x), .name, ->name, .name(x) or .(T)."""
    ahead = words[at : at + 3]
    texts = [word.text for word in ahead] + ["", "", ""]
    if texts[0] in ("[", "("):
        return ahead[:1]
    if texts[0] == "." and texts[1] == "(":
        return ahead[:2]
    if texts[0] in (".", "->") and re.fullmatch(r"\w+", texts[1]) and texts[1] != "operator":
        return ahead if texts[2] == "(" else ahead[:2]
    return []


def evaluate(expression: str) -> gdb.Value:
    words = tokens.split(expression)
    return Evaluation().value(words) if words else gdb.parse_and_eval(expression)
