"""Edits the shared files of a tree on behalf of one operation."""

from __future__ import annotations

from collections.abc import Collection

from ..cpp import mentions
from ..listings import Includes, Listing
from ..model import Operation
from ..pieces import Block, Line, Piece
from ..places import InEnum, InList, InListBefore, InSwitch, NotFoundError
from ..stamps import Marked, find_blocks, mark_block, unpaired_marker
from ..workspace import Workspace
from .numbers import allot


class Editor:
    def __init__(self, op: Operation, workspace: Workspace) -> None:
        self._op = op
        self._workspace = workspace
        self._findings = workspace.findings

    def _blocks(self, text: str) -> list[Marked]:
        return [block for block in find_blocks(text) if block.owner == self._op.name]

    def foreign_text(self, path: str) -> str:
        """The file without the operation's own blocks."""
        text = self._workspace.read(path) or ""
        for block in reversed(self._blocks(text)):
            text = text[: block.start] + text[block.end :]
        return text

    def add(self, piece: Piece) -> None:
        path = piece.path
        text = self._workspace.read(path)
        if text is None:
            hint = "this needs a hipDNN with descriptor lifting and flatbuffers_sdk"
            self._findings.error(
                "no-place", "the file is missing", self._workspace.at(path), hint
            )
        elif self._markers_pair_up(path, text):
            try:
                if isinstance(piece, Line):
                    self._add_line(path, piece.place, piece.text)
                else:
                    self._add_block(piece, text)
            except NotFoundError as error:
                message = ": ".join(
                    [f"cannot find the place {piece.place}", *error.args]
                )
                hint = f"use --output-dir, and paste {piece.fragment}.txt"
                self._findings.error(
                    "no-place", message, self._workspace.at(path), hint
                )

    def remove_blocks(self, path: str, but: Collection[str]) -> None:
        text = self._workspace.read(path) or ""
        if not self._markers_pair_up(path, text):
            return
        for block in reversed(self._blocks(text)):
            if block.name not in but:
                self._remove(path, block)

    def _markers_pair_up(self, path: str, text: str) -> bool:
        if (offset := unpaired_marker(text)) is not None:
            hint = "restore the other marker, or remove the whole block"
            where = self._workspace.at(path, offset)
            self._findings.error(
                "edited", "this marker has lost its partner", where, hint
            )
        return offset is None

    def _add_line(self, path: str, listing: Listing, line: str) -> None:
        self._workspace.write(path, listing.add(self._workspace.read(path) or "", line))

    def _add_block(self, piece: Block, text: str) -> None:
        path, owner = piece.path, self._op.name
        former = next((b for b in self._blocks(text) if b.name == piece.name), None)
        names = self._lacking(piece)
        if not names:
            if former:
                self._remove(path, former)
            return
        numbers = dict.fromkeys(names)
        if isinstance(piece.place, InEnum):
            numbers = allot(piece.place, text, names)
        body = piece.render(self._op, numbers)
        block = mark_block(owner, piece.name, body)
        if former is None:
            self._workspace.write(path, _inserted(piece, text, block))
        elif not former.says(body) and self._workspace.may_replace(path, former):
            self._workspace.write(
                path, text[: former.start] + block + text[former.end :]
            )
        for header in piece.includes:
            self._add_line(path, Includes(), f"#include {header}")

    def _lacking(self, piece: Block) -> list[str]:
        foreign = self.foreign_text(piece.path)
        names = [name for name in piece.names if not mentions(foreign, name)]
        if not names and piece.partner and not mentions(foreign, piece.partner):
            other = "enum" if piece.field else "class"
            message = f"{piece.path} already gives {piece.names[0]} to another {other}"
            where = (
                piece.names[0]
                if hasattr(piece.names[0], "location")
                else self._op.config
            )
            self._findings.error("duplicate", message, where, "choose another name")
        return names

    def _remove(self, path: str, block: Marked) -> None:
        text = self._workspace.read(path) or ""
        if self._workspace.may_replace(path, block):
            start = block.start - text.endswith("\n\n", 0, block.start)
            self._workspace.write(path, text[:start] + text[block.end :])


def _inserted(piece: Block, text: str, block: str) -> str:
    text, offset = piece.place.make_room(text)
    for other in find_blocks(text):
        if other.start < offset < other.end:
            offset = other.end
    gap = "" if isinstance(piece.place, InSwitch | InList | InListBefore) else "\n"
    return text[:offset] + gap + block + text[offset:]
