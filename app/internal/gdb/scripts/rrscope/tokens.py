"""Expressions as words and bracketed groups. Joined again, they give the text that they came from."""

import codecs
import re
from dataclasses import dataclass

TOKEN = re.compile(
    r"""(\s*)("(?:\\.|[^"\\])*"|`[^`]*`|'(?:\\.|[^'\\])*'"""
    r"|(?<=[\w)\]]\.)\d+|\d\w*(?:\.\d+\w*)?"  # a member of a tuple, or a number
    r"|(?:::)?(?:\$|[^\W\d])[\w$]*(?:::[^\W\d]\w*)*"
    r"|->\*?|<<=?|>>=?|&&|\|\||\.\.=?|::|[-+*/%&|^<>=!]=|\S)"
)
CLOSERS = {"(": ")", "[": "]", "{": "}"}


@dataclass
class Token:
    space: str
    text: str
    inside: list["Token"] | None = None

    def is_name(self) -> bool:
        return bool(re.match(r"(::)?(\$|[^\W\d])", self.text))

    def is_string(self) -> bool:
        return len(self.text) > 1 and self.text[0] in '"`'


def split(text: str) -> list[Token] | None:
    """None if the brackets do not match."""
    groups: list[tuple[str, list[Token]]] = [("", [])]
    for space, word in TOKEN.findall(text):
        if word in CLOSERS:
            inside: list[Token] = []
            groups[-1][1].append(Token(space, word, inside))
            groups.append((CLOSERS[word], inside))
        elif word not in CLOSERS.values():
            groups[-1][1].append(Token(space, word))
        elif groups.pop()[0] != word:
            return None
    return groups[0][1] if len(groups) == 1 else None


def join(tokens: list[Token]) -> str:
    return "".join(t.space + t.text + ("" if t.inside is None else join(t.inside) + CLOSERS[t.text]) for t in tokens)


def positions(tokens: list[Token], *words: str) -> list[int]:
    return [i for i, token in enumerate(tokens) if token.text in words]


def arguments(tokens: list[Token]) -> list[list[Token]]:
    commas = [-1, *positions(tokens, ","), len(tokens)]
    return [tokens[start + 1 : end] for start, end in zip(commas, commas[1:])] if tokens else []


def unquoted(literal: str) -> bytes:
    body = literal[1:-1]
    if literal[0] == "`":
        return body.encode()
    body = re.sub(r"\\\\|\\u\{?([0-9a-fA-F]{4})\}?", lambda found: chr(int(found[1], 16)) if found[1] else found[0], body)
    return codecs.decode(body.encode(), "unicode_escape").encode("latin-1")
