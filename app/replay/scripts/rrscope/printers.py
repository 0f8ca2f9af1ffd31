"""Loads our own pretty printers when first needed. A trace's scripts are never loaded."""

import contextlib
import functools
import re
import sys
from collections.abc import Callable

import gdb


@functools.cache
def _load_cxx() -> None:
    sys.path.append("/usr/share/gcc/python")
    from libstdcxx.v6 import register_libstdcxx_printers

    register_libstdcxx_printers(None)


@functools.cache
def _load_rust() -> None:
    # Debian's rust-gdb has the printers, but lacks the module that picks one for a type.
    sys.path.append("/usr/lib/rustlib/etc")
    import gdb_providers as rust

    providers: dict[str, Callable[[gdb.Value], object]] = {
        r"alloc::(\w+::)+String$": rust.StdStringProvider,
        r"std::ffi::(\w+::)+OsString$": rust.StdOsStringProvider,
        r"&(mut )?str$": rust.StdStrProvider,
        r"&(mut )?\[.+\]$": rust.StdSliceProvider,
        r"alloc::(\w+::)+Vec<": rust.StdVecProvider,
        r"alloc::(\w+::)+VecDeque<": rust.StdVecDequeProvider,
        r"alloc::(\w+::)+BTreeSet<": rust.StdBTreeSetProvider,
        r"alloc::(\w+::)+BTreeMap<": rust.StdBTreeMapProvider,
        r"std::collections::(\w+::)+HashMap<": rust.StdHashMapProvider,
        r"std::collections::(\w+::)+HashSet<": lambda set: rust.StdHashMapProvider(set["base"]["map"], show_values=False),
        r"alloc::(\w+::)+Rc<": rust.StdRcProvider,
        r"alloc::(\w+::)+Arc<": lambda arc: rust.StdRcProvider(arc, is_atomic=True),
        r"core::(\w+::)+Cell<": rust.StdCellProvider,
        r"core::(\w+::)+RefCell<": rust.StdRefCellProvider,
    }

    def choose(value: gdb.Value) -> object:
        name = value.type.tag or ""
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
