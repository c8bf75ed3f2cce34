"""Programs, object files and static libraries, built from standalone C++."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from .compiler import find_compiler, run_tool, words_of, workspace
from .source import HostSource


def _build(source: HostSource, flags: Sequence[str], *, link: bool) -> bytes:
    compiler = find_compiler(source)
    with workspace(source.text) as cpp:
        product = cpp.with_suffix(".out")
        compiler.run(source, [str(cpp), *flags, "-o", str(product)], link=link)
        return product.read_bytes()


def build_program(source: HostSource, flags: Sequence[str]) -> bytes:
    return _build(source, flags, link=True)


def build_object(source: HostSource, flags: Sequence[str]) -> bytes:
    return _build(source, ["-c", *flags], link=False)


def build_archive(sources: Sequence[HostSource], flags: Sequence[str]) -> bytes:
    """The archiver is `$AR`, or `ar`."""
    with workspace("") as cpp:
        archive, members = cpp.with_suffix(".a"), []
        for position, source in enumerate(sources):
            member = cpp.with_name(f"{position}-{Path(source.name).stem}.o")
            member.write_bytes(build_object(source, flags))
            members.append(str(member))
        run_tool(
            [*(words_of("AR") or ["ar"]), "rcs", str(archive), *members], sources[0]
        )
        return archive.read_bytes()
