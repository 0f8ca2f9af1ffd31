"""Loads our own pretty printers when first needed. A trace's scripts are never loaded."""

import functools
import sys

import gdb


@functools.cache
def _load_cxx() -> None:
    sys.path.append("/usr/share/gcc/python")
    from libstdcxx.v6 import register_libstdcxx_printers

    register_libstdcxx_printers(None)


@functools.cache
def _load_rust() -> None:
    sys.path.append("/usr/lib/rustlib/etc")
    import gdb_lookup

    gdb_lookup.register_printers(gdb.current_progspace())


def load(language: str) -> None:
    if language == "c++":
        _load_cxx()
    elif language == "rust":
        _load_rust()


def load_all() -> None:
    """For commands that could print anything."""
    _load_cxx()
    if gdb.lookup_global_symbol("rust_begin_unwind") or "rust" in gdb.execute("show language", to_string=True):
        _load_rust()
