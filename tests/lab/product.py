"""Copies the built programs into a guest, with the libraries that they need."""

import hashlib
import re
import tempfile
from pathlib import Path

from . import host
from .guest import Guest
from .paths import built

PROGRAMS = ["plimsolld", "plimsoll"]
PREFIX = "/opt/plimsoll"

# These belong with the guest's own dynamic loader.
_GLIBC = re.compile(r"lib(c|m|dl|rt|pthread|resolv|util)\.so")


def install_product(guest: Guest) -> None:
    """Puts both programs on the guest's PATH. Does nothing when they are up to date."""
    programs = [built(f"bin/{name}") for name in PROGRAMS]
    _send(guest, f"{PREFIX}/lib", sorted({each for program in programs for each in _libraries(program)}))
    with tempfile.TemporaryDirectory() as scratch:
        for program in programs:
            host.run("strip", "--strip-debug", "-o", Path(scratch, program.name), program)
        _send(guest, f"{PREFIX}/bin", sorted(Path(scratch).iterdir()))
    for name in PROGRAMS:
        launcher = f'#!/bin/sh\nLD_LIBRARY_PATH={PREFIX}/lib exec {PREFIX}/bin/{name} "$@"\n'
        guest.write(f"/usr/local/bin/{name}", launcher)
        guest.run(f"chmod 755 /usr/local/bin/{name}")


def _libraries(program: Path) -> list[Path]:
    paths = map(Path, re.findall(r"=> (/\S+)", host.run("ldd", program)))
    return [path for path in paths if not _GLIBC.match(path.name)]


def _send(guest: Guest, directory: str, files: list[Path]) -> None:
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
    stamp = f"{directory}/.{digest}"
    if guest.succeeds(f"test -e {stamp}"):
        return
    with tempfile.NamedTemporaryFile() as archive:
        members = [word for file in files for word in ("-C", str(file.parent), file.name)]
        host.run("tar", "--dereference", "--owner=0", "--group=0", "-cf", archive.name, *members)
        unpack = f"rm -rf {directory} && mkdir -p {directory} && tar -C {directory} -xf - && touch {stamp}"
        guest.feed(f"{unpack} && sync", archive.read())
