"""A tile of a view, and the fragments of a matrix instruction in it."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace

from ..arch import LaneMap
from ..arch.amd import NARROWEST_WAVE
from ..ir import IRBuilder, ScalarType, Value, VectorType
from ..ir.builder import Index, Operand
from ..ir.misuse import bad_call
from .descriptors import Located
from .indices import known, shifted
from .views import TensorView, joined, part_of


@dataclass(frozen=True, eq=False)
class TileWindow:
    """`lengths` elements of `view` from `origin` on. Indices count from the origin."""

    view: TensorView
    lengths: tuple[int, ...]
    origin: tuple[Index, ...]

    def __post_init__(self) -> None:
        if not len(self.lengths) == len(self.origin) == self.view.rank:
            raise bad_call(
                f"a window of {self.view.desc.name} needs {self.view.rank} lengths and "
                f"origins, not {len(self.lengths)} and {len(self.origin)}"
            )

    @property
    def dtype(self) -> ScalarType:
        return self.view.dtype

    def move_to(self, *origin: Index) -> TileWindow:
        return replace(self, origin=origin)

    def shift_by(self, b: IRBuilder, *deltas: Index) -> TileWindow:
        return self.move_to(*self._from_origin(b, deltas))

    def _from_origin(self, b: IRBuilder, local: Sequence[Index]) -> list[Index]:
        if len(local) != len(self.origin):
            b.refuse(f"the window takes {len(self.origin)} indices, not {len(local)}")
        axes = zip(self.origin, local, self.view.shape, strict=True)
        return [shifted(b, *axis) for axis in axes]

    def _inside(
        self, b: IRBuilder, local: Sequence[Index], n: int = 1, axis: int = -1
    ) -> list[Index]:
        """The view's indices, for `n` elements. Constants are checked."""
        indices = self._from_origin(b, local)
        for position, length in enumerate(self.lengths):
            count = n if position == axis % len(local) else 1
            first = known(local[position]) or 0
            if not 0 <= first <= length - count:
                b.refuse(
                    f"{count} elements from index {first} on reach outside a window of "
                    f"{list(self.lengths)}"
                )
        return indices

    def locate(self, b: IRBuilder, *local: Index) -> Located:
        return self.view.locate(b, self._inside(b, local))

    def load_scalar(self, b: IRBuilder, *local: Index) -> Value:
        return self.view.load_scalar(b, self._inside(b, local))

    def store_scalar(self, b: IRBuilder, *local: Index, value: Operand) -> None:
        self.view.store_scalar(b, self._inside(b, local), value)

    def atomic_add(self, b: IRBuilder, *local: Index, value: Operand) -> None:
        self.view.atomic_add(b, self._inside(b, local), value)

    def load_vec(
        self, b: IRBuilder, *local: Index, n: int, aligned: bool = False, axis: int = -1
    ) -> Value:
        indices = self._inside(b, local, n, axis)
        return self.view.load_vec(b, indices, n, aligned=aligned, axis=axis)

    def store_vec(
        self,
        b: IRBuilder,
        *local: Index,
        value: Value,
        n: int | None = None,
        aligned: bool = False,
        axis: int = -1,
    ) -> None:
        indices = self._inside(b, local, getattr(value.type, "count", 1), axis)
        self.view.store_vec(b, indices, value, n, aligned=aligned, axis=axis)


def make_tile_window(
    view: TensorView, lengths: Sequence[int], origin: Sequence[Index]
) -> TileWindow:
    return TileWindow(view, tuple(lengths), tuple(origin))


def _runs(
    b: IRBuilder, window: TileWindow, layout: LaneMap, lane: Value
) -> tuple[int, dict[int, list[Index]]]:
    """The axis along which a lane's runs lie, and where each starts, by its slot."""
    if window.lengths != layout.shape:
        wanted, given = list(layout.shape), list(window.lengths)
        b.refuse(f"this fragment needs a window of {wanted}, not {given}")
    origin = layout.origin(lane)
    return int(layout.lanes_are_rows), {
        slot: [shifted(b, *x) for x in zip(origin, layout.offset(slot), strict=True)]
        for slot in range(0, layout.slots, layout.run)
    }


def load_fragment(
    b: IRBuilder,
    window: TileWindow,
    layout: LaneMap,
    lane: Value,
    *,
    aligned: bool = False,
) -> Value:
    """This lane's part of the matrix in `window`, such as by `atom.a_layout()`.

    `aligned` makes `load_vec`'s promise for each run of `layout.run` elements.
    """
    axis, runs = _runs(b, window, layout, lane)
    if layout.slots == 1:
        return window.load_scalar(b, *runs[0])
    parts = [
        window.load_vec(b, *start, n=layout.run, aligned=aligned, axis=axis)
        if layout.run > 1
        else window.load_scalar(b, *start)
        for start in runs.values()
    ]
    return joined(b, parts)


def store_fragment(
    b: IRBuilder,
    window: TileWindow,
    layout: LaneMap,
    lane: Value,
    value: Value,
    *,
    aligned: bool = False,
) -> None:
    """Write what `load_fragment` reads. Of lanes that hold the same, one writes."""
    axis, runs = _runs(b, window, layout, lane)
    is_vector = isinstance(value.type, VectorType)
    if getattr(value.type, "count", 1) != layout.slots:
        b.refuse(f"this fragment has {layout.slots} elements, so it is no {value.type}")
    holders = layout.width * layout.groups
    is_repeated = holders < NARROWEST_WAVE
    with b.scf_if(lane % NARROWEST_WAVE < holders) if is_repeated else nullcontext():
        for slot, start in runs.items():
            part = part_of(b, value, slot, layout.run) if is_vector else value
            if layout.run > 1:
                window.store_vec(b, *start, value=part, aligned=aligned, axis=axis)
            else:
                window.store_scalar(b, *start, value=part)
