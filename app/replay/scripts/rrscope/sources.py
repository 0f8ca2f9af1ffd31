"""What the debug info says about source files."""

import os
import re

import gdb

from . import frames


def resolve(location: str) -> frames.Frame:
    rest, places = gdb.decode_line(location)
    if rest or not places:
        raise ValueError(f"{location} is not one location.")
    place = places[0]
    file = os.path.normpath(place.symtab.fullname()) if place.symtab else ""
    # gdb moves a line with no code on to the next that has some.
    given = re.search(r"(?:^|:)(\d+)$", location)
    line = int(given[1]) if given else place.line
    return frames.Frame(level=0, address=place.pc or 0, function=location, file=file, line=line, library="", user=True)


def files() -> list[str]:
    listed = gdb.execute_mi("-file-list-exec-source-files")["files"]
    paths = {os.path.normpath(entry["fullname"]) for entry in listed if "fullname" in entry}
    return sorted(paths, key=lambda path: (not frames.is_user_file(path, ""), path))
