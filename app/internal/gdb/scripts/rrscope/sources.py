"""What the debug info says about source files."""

import os
import re
import tempfile

import gdb

from . import frames


def resolve(location: str) -> frames.Frame:
    if given := re.fullmatch(r"(?:'?(.*[^':])'?:)?(\d+)", location):
        # gdb's own lookup knows only the lines that have code.
        file, line, address = file_named(given[1]) if given[1] else frames.selected()["file"], int(given[2]), 0
    else:
        rest, places = gdb.decode_line(location)
        if rest or not places:
            raise ValueError(f"{location} is not one location.")
        symtab, line, address = places[0].symtab, places[0].line, places[0].pc or 0
        file = os.path.normpath(symtab.fullname()) if symtab else ""
    return frames.Frame(level=0, address=address, function=location, file=file, line=line, library="", user=True)


def file_named(name: str) -> str:
    """The file whose path ends most like the name, which may be where the file has moved to."""
    wanted = os.path.normpath(name).split("/")[::-1]
    shared = {path: len(os.path.commonprefix([wanted, path.split("/")[::-1]])) for path in files()}
    best = max(shared, key=lambda path: shared[path], default="")
    if not shared.get(best):
        raise ValueError(f"No source file named {name} is in the debug info.")
    return best


def spelled(location: str) -> str:
    """A file:line as gdb finds it. Once a file is gone, gdb knows it only as it was compiled, such as build/../src/a.c."""
    given = re.fullmatch(r"'?([^']*/[^']*?)'?:(\d+)", location)
    if not given:
        return location
    compiled = {entry["fullname"] for entry in gdb.execute_mi("-file-list-exec-source-files")["files"]}
    meant = {path for path in compiled if ends_with(os.path.normpath(path), given[1])}
    if not meant or all(ends_with(path, given[1]) for path in meant):
        return location
    shared = "/".join(reversed(os.path.commonprefix([path.split("/")[::-1] for path in meant])))
    return location if any(ends_with(path, shared) for path in compiled - meant) else f"'{shared}':{given[2]}"


def ends_with(path: str, end: str) -> bool:
    return path == end or path.endswith("/" + end)


def files() -> list[str]:
    paths = set()
    for library in gdb.execute_mi("-file-list-exec-source-files", "--group-by-objfile")["files"]:
        if "librrp" not in library["filename"]:  # rr's own, which it adds to every program
            paths |= {os.path.normpath(entry["fullname"]) for entry in library["sources"] if "<" not in entry["fullname"]}
    return sorted(paths, key=lambda path: (not frames.is_user_file(path, ""), path))


def add_program(file: str, offset: str) -> None:
    """Through a link, because a file's own name could be read as more of the command."""
    link = os.path.join(tempfile.mkdtemp(), "program")
    os.symlink(file, link)
    gdb.execute(f"add-symbol-file {link} -o {int(offset, 16)}", to_string=True)


def listed() -> str:
    """The file that gdb last printed lines of. It will read it afresh next time, as the service does."""
    gdb.execute("maintenance flush source-cache", to_string=True)
    return os.path.normpath(gdb.execute_mi("-file-list-exec-source-file")["fullname"])
