"""Loads our own pretty printers when first needed. A trace's scripts are never loaded."""

import contextlib
import functools
import re
import sys
from collections.abc import Callable, Iterator

import gdb

from . import rust, shapes


class Collection(gdb.ValuePrinter):
    """Reads only the elements that are shown. Rust's own printers read a whole hash table first."""

    def __init__(self, found: shapes.Container) -> None:
        self._found = found

    def to_string(self) -> str:
        return f"{self._found.title}(size={self._found.count})"

    def children(self) -> Iterator[tuple[str, gdb.Value]]:
        for i, entry in enumerate(self._found.entries()):
            yield from ((f"[{i}]", part) for part in entry if part is not None)

    def display_hint(self) -> str:
        return "array" if self._found.key is None else "map"


@functools.cache
def _load_cxx() -> None:
    sys.path.append("/usr/share/gcc/python")
    from libstdcxx.v6 import register_libstdcxx_printers

    register_libstdcxx_printers(None)


@functools.cache
def _load_rust() -> None:
    # Debian's rust-gdb has the printers, but lacks the module that picks one for a type.
    sys.path.append("/usr/lib/rustlib/etc")
    import gdb_providers as debian

    providers: dict[str, Callable[[gdb.Value], object]] = {
        r"alloc::(\w+::)+String$": debian.StdStringProvider,
        r"std::ffi::(\w+::)+OsString$": debian.StdOsStringProvider,
        r"&(mut )?str$": debian.StdStrProvider,
        r"alloc::(\w+::)+Rc<": debian.StdRcProvider,
        r"alloc::(\w+::)+Arc<": lambda arc: debian.StdRcProvider(arc, is_atomic=True),
        r"core::(\w+::)+Cell<": debian.StdCellProvider,
        r"core::(\w+::)+RefCell<": debian.StdRefCellProvider,
    }

    def choose(value: gdb.Value) -> object:
        name = value.type.tag or ""
        with contextlib.suppress(gdb.error, RuntimeError, KeyError, shapes.Unshown):
            if found := rust.container(value):
                return Collection(found)
        for pattern, provider in providers.items():
            if re.match(pattern, name):
                with contextlib.suppress(gdb.error):  # another release's layout: show its fields instead
                    return provider(value)
        return None

    gdb.pretty_printers.append(choose)


def load(language: str) -> None:
    if language == "c++":
        _load_cxx()
    elif language == "rust":
        _load_rust()


def load_all() -> None:
    """For commands that could print anything."""
    _load_cxx()
    if "rust" in gdb.execute("show language", to_string=True):
        _load_rust()
