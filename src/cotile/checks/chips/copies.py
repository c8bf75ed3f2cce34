"""Copies that ask for hardware which cannot do them, and so run as ordinary ones."""

from __future__ import annotations

from ...analysis.demands import describe
from ...analysis.roots import chain_of, roots_of
from ...arch.limits import TMA_ALIGNMENT, TMA_RANK, Limits
from ...ir import Op, Value, as_int
from ..survey import Survey

_Obstacle = tuple[str, str]


def check_copy(survey: Survey, chip: Limits, op: Op) -> None:
    """On a chip without TMA, `tma` is simply the best copy that it has."""
    if op.text("engine") == "tma" and chip.has_tma:
        obstacle = _obstacle(survey, op)
        if obstacle is not None:
            message = f"TMA cannot do this copy, so threads will: {obstacle[0]}"
            survey.warn(op, "tma-fallback", message, obstacle[1])
            return
    width, target = op.number("swizzle"), op.arg("dst")
    if width and target.tensor.space == "shared" and target.tensor.rank:
        row = (target.tensor.shape[-1] or 0) * target.elem.size
        if row % width:
            message = f"a swizzle of {width} bytes does not divide a row of {row} bytes"
            hint = "use a narrower swizzle, or leave it out: the compiler chooses one"
            survey.warn(op, "swizzle-width", message, hint)


def _obstacle(survey: Survey, op: Op) -> _Obstacle | None:
    """What keeps TMA from a copy, and the remedy."""
    src, dst = op.arg("src"), op.arg("dst")
    spaces = src.tensor.space, dst.tensor.space
    if set(spaces) != {"global", "shared"}:
        reason = f"it goes from {spaces[0]} to {spaces[1]} memory"
        return reason, "TMA joins global and shared memory: write dma.copy"
    if src.elem is not dst.elem:
        return f"it converts {src.elem} to {dst.elem}", "copy first, and then convert"
    far, near = (src, dst) if spaces[0] == "global" else (dst, src)
    return _in_box(near) or _in_views(survey, far, near) or _in_rows(far)


def _in_box(near: Value) -> _Obstacle | None:
    shape = near.tensor.shape
    if len(shape) > TMA_RANK:
        return f"the tile has {len(shape)} axes", f"merge them into at most {TMA_RANK}"
    if shape and (row := (shape[-1] or 0) * near.elem.size) % TMA_ALIGNMENT:
        reason = f"a row of the tile has {row} bytes"
        return reason, f"make it a multiple of {TMA_ALIGNMENT} bytes"
    return None


def _in_views(survey: Survey, far: Value, near: Value) -> _Obstacle | None:
    if any(survey.outset.lift(n) is None for n in survey.draft.shape(far)):
        reason = "the tile's extents are known only as the kernel runs"
        return reason, "take a tile of fixed extents: its edges are masked"
    for view in (*chain_of(far), *chain_of(near)):
        op = view.op
        if (
            op
            and op.name == "permute"
            and op.numbers("order")[-1] != view.tensor.rank - 1
        ):
            return "it transposes the tile", "copy it as it lies, and transpose its use"
        is_stepped = op and op.name in ("window", "strided") and op.groups[-1]
        if op and is_stepped and as_int(op.groups[-1][-1]) not in (1, None):
            return "the elements of a row are not adjacent", "write dma.copy"
    return None


def _in_rows(far: Value) -> _Obstacle | None:
    """The pitch of a tensor whose extents the launch decides is looked at then."""
    root = roots_of(far)[0]
    is_plain = all(v is root or (v.op and v.op.name == "window") for v in chain_of(far))
    if root.tensor.rank < 2 or not is_plain:
        return None
    if (pitch := (root.tensor.shape[-1] or 0) * root.elem.size) % TMA_ALIGNMENT:
        reason = f"the rows of {describe(root)} are {pitch} bytes apart"
        return reason, f"pad them to a multiple of {TMA_ALIGNMENT} bytes"
    return None
