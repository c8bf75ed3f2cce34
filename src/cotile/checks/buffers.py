"""Buffers whose uses do not fit together: shapes, swizzles, metadata and contents."""

from __future__ import annotations

from collections import defaultdict
from math import prod

from ..analysis.demands import describe
from ..analysis.roots import roots_of, views_read, views_written
from ..diagnostics import Note
from ..ir import Op, Value
from .spelling import spell_shape
from .survey import Survey

_SWIZZLES = (0, 32, 64, 128)


def check_buffers(survey: Survey) -> None:
    for op in survey.ops("reshape"):
        _check_reshape(survey, op)
    for op in survey.ops("mma"):
        if op.args("meta"):
            _check_sparse(survey, op)
    _check_swizzles(survey)
    _check_written(survey)


def elements_in(view: Value) -> int | None:
    known = [max(extent, 0) for extent in view.tensor.shape if extent is not None]
    return prod(known) if len(known) == view.tensor.rank else None


def _check_reshape(survey: Survey, op: Op) -> None:
    source = op.arg("src")
    old, new = elements_in(source), elements_in(op.value)
    if old is not None and new is not None and old != new:
        message = (
            f"{describe(source)} has {old} elements, but the shape "
            f"{spell_shape(op.value.tensor.shape)} has {new}"
        )
        hint = "choose a shape with as many elements, or take a window first"
        survey.error(op, "shape-mismatch", message, hint)


def _check_sparse(survey: Survey, op: Op) -> None:
    """Each four elements of K have two in A, and a nibble in the metadata."""
    (rows, packed), meta = op.arg("a").tensor.shape, op.arg("meta").tensor
    if packed is None:
        return
    if packed % 2:
        message = f"a 2:4 sparse product needs a K that 4 divides, not {2 * packed}"
        hint = f"give A {packed + 1} packed columns, and B a K of {2 * packed + 2}"
        survey.error(op, "sparse-layout", message, hint)
        return
    needed = rows, -(-2 * packed // meta.elem.bits)
    sides = zip(meta.shape, needed, strict=True)
    if any(has is not None and need is not None and has < need for has, need in sides):
        message = (
            f"the metadata is {spell_shape(meta.shape)} of {meta.elem}, but an A of "
            f"{spell_shape((rows, packed))} needs {spell_shape(needed)}"
        )
        hint = "pass a nibble for each four elements of K, for each row of A"
        survey.error(op, "sparse-layout", message, hint)


def _shared_root(view: Value) -> Value | None:
    roots = roots_of(view)
    return roots[0] if len(roots) == 1 and view.tensor.space == "shared" else None


def _check_swizzles(survey: Survey) -> None:
    """A buffer may change its swizzle over time, but a reader's must be a writer's."""
    copies = [op for op in survey.ops("copy") if op.number("swizzle")]
    writers: dict[Value, dict[int, Op]] = defaultdict(dict)
    for op in copies:
        if op.number("swizzle") not in _SWIZZLES:
            message = f"a swizzle is 32, 64 or 128 bytes, not {op.number('swizzle')}"
            survey.error(op, "swizzle", message, "use one of those, or leave it out")
        for root in roots_of(op.arg("dst")):
            writers[root].setdefault(op.number("swizzle"), op)
    for op in copies:
        source, width = _shared_root(op.arg("src")), op.number("swizzle")
        if source is not None and writers[source] and width not in writers[source]:
            written, writer = next(iter(writers[source].items()))
            message = (
                f"{describe(source)} is written with swizzle {written}, and read "
                f"with {width}"
            )
            hint = f"write .swiz<{written}> here too, or leave both out"
            note = Note("it is written here", writer.loc)
            survey.error(op, "swizzle", message, hint, note)


def _check_written(survey: Survey) -> None:
    readers: dict[Value, Op] = {}
    written: set[Value] = set()
    for op in survey.scopes:
        if op.name == "verbatim":
            return
        if op.definition.writes:
            written.update(r for view in views_written(op) for r in roots_of(view))
        if op.definition.reads:
            for view in views_read(op):
                if view.tensor.space != "global" and len(roots := roots_of(view)) == 1:
                    readers.setdefault(roots[0], op)
    for buffer, op in readers.items():
        if buffer not in written and buffer.op is not None and elements_in(buffer) != 0:
            message = f"{describe(buffer)} is read, but nothing writes it"
            hint = "copy into it first, or declare it with a value such as {0}"
            note = Note("it is declared here", buffer.op.loc)
            survey.warn(op, "never-written", message, hint, note)
