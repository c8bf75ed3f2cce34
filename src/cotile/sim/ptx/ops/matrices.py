"""`mma`, `ldmatrix`, `stmatrix` and `movmatrix`."""

from __future__ import annotations

import re
from collections.abc import Callable

import numpy as np

from ....arch.nvidia import WARP
from ...detect import Kind
from ...gpu.faults import Fault
from ...gpu.memory import CHUNK
from .. import fragments
from ..decoder import Decoder, instruction
from ..faults import malformed
from ..formats import TYPES, U32, Array, Type
from ..lanes import Action, Company, Lanes
from ..literals import integer

_WHOLE_WARP = Company(WARP, all=True)
_SHAPE = re.compile(r"m(\d+)n(\d+)k(\d+)")
# For the type of A: the types that B may have, and those of the accumulator.
_FP8 = ("e4m3", "e5m2"), ("f32", "f16")
_INT8 = ("s8", "u8"), ("s32",)
_PARTNERS = {
    "f16": (("f16",), ("f32", "f16")),
    "bf16": (("bf16",), ("f32",)),
    "tf32": (("tf32",), ("f32",)),
    "f64": (("f64",), ("f64",)),
    **dict.fromkeys(_FP8[0], _FP8),
    **dict.fromkeys(_INT8[0], _INT8),
}


def shape(d: Decoder) -> tuple[int, int, int]:
    for word in d.modifiers:
        if parts := _SHAPE.fullmatch(word):
            d.take(word)
            return int(parts[1]), int(parts[2]), int(parts[3])
    raise d.unknown()


def product_types(d: Decoder) -> tuple[Type, Type, Type]:
    """The types of the accumulator, of A and of B."""
    result, a, b = d.type(), d.type(), d.type()
    partners, results = _PARTNERS.get(a.name, ((), ()))
    if b.name not in partners or result.name not in results:
        raise d.unknown()
    return result, a, b


def accumulation(d: Decoder, t: Type) -> Callable[[Array, Array | None], Array]:
    """What gives the words of a batch of products plus the words of an accumulator."""
    clamp, limits = t.format is None and d.take("satfinite"), np.iinfo(np.int32)

    def accumulate(product: Array, words: Array | None) -> Array:
        sums = fragments.as_accumulator(product, pairs_packed=t.size == 2)
        if words is not None:
            sums = sums + fragments.numbers(words, t)
        if t.format:
            return np.ascontiguousarray(t.format.round(sums)).view(f"u{max(t.size, 4)}")
        if clamp:
            sums = np.clip(sums, limits.min, limits.max)
        return sums.astype(np.int64).astype(np.uint32)

    return accumulate


def densifier(
    d: Decoder, t: Type, k: int, metadata: str, selector: str, *, ordered: bool
) -> Callable[[Lanes, Array], Array]:
    """What expands a sparse A of `k` columns, of which half are stored."""
    read, which = d.source(metadata, U32), integer(selector)
    choices = 4 // fragments.metadata_lanes(t, k // 2 * t.size)
    if not 0 <= which < choices:
        raise malformed(f"the sparsity selector {which} must be below {choices}")

    def densify(lanes: Lanes, stored: Array) -> Array:
        dense = fragments.expand(stored, read(lanes), which, t, ordered=ordered)
        if dense is None:
            problem = "and its warp give sparse metadata with an invalid nibble"
            hint = "a nibble holds two different places, the lower one in its low bits"
            raise Fault("invalid-metadata", problem, lanes.first, hint)
        return dense

    return densify


@instruction("mma")
def _op_mma(d: Decoder) -> Action:
    d.aligned(_WHOLE_WARP)
    sparse, (m, n, k) = d.take("sp", "sp::ordered_metadata"), shape(d)
    t, a_type, b_type = product_types(d)
    kept = k // 2 if sparse else k
    word = TYPES["b64" if t.size == 8 else "b32"]
    _check_mma(d, (m, n, kept), t, a_type, sparse=bool(sparse))
    operands = d.operands(6 if sparse else 4)
    sizes = m * n * t.size, m * kept * a_type.size, k * n * b_type.size
    d_count, a_count, b_count = (size // WARP // word.size for size in sizes)
    results = d.rows(operands[0], d_count, word, written=True)
    a_rows, b_rows = (
        d.rows(operands[1], a_count, word),
        d.rows(operands[2], b_count, word),
    )
    c_rows, accumulate = d.rows(operands[3], d_count, word), accumulation(d, t)
    densify = None
    if sparse:
        densify = densifier(d, a_type, k, *operands[4:], ordered=sparse != "sp")

    def multiply(lanes: Lanes) -> None:
        a = fragments.left(lanes.get(word.bank, a_rows), a_type, m)
        b = fragments.right(lanes.get(word.bank, b_rows), b_type)
        product = (densify(lanes, a) if densify else a) @ b
        lanes.set(word.bank, results, accumulate(product, lanes.get(word.bank, c_rows)))

    return multiply


def _check_mma(
    d: Decoder, stored: tuple[int, int, int], t: Type, a_type: Type, *, sparse: bool
) -> None:
    m, n, k = stored
    row_bytes = k * a_type.size
    if a_type.size == 8:
        known = not sparse and (stored == (8, 8, 4) or (m == 16 and k in (4, 8, 16)))
    else:
        small = not a_type.format and not sparse and (m, k) == (8, 16)
        known = small or (m == 16 and row_bytes in (16, 32))
    if (
        not known
        or n != 8
        or (d.need("row", "col"), d.need("row", "col")) != ("row", "col")
    ):
        raise d.unknown()
    d.need(t.name)
    if a_type.format and a_type.size == 1:
        d.needs_capability(89)


def _transposed(words: Array) -> Array:
    """The registers that hold the transposes of 8 by 8 matrices of 16 bits."""
    halves = words.view(np.uint16).reshape(-1, 8, 8).transpose(0, 2, 1)
    return np.ascontiguousarray(halves).reshape(len(words), -1).view(np.uint32)


@instruction("ldmatrix", "stmatrix")
def _op_matrix_access(d: Decoder) -> Action:
    """Lanes `8 * i` on give the addresses of the eight rows of matrix `i`."""
    stores = d.name == "stmatrix"
    if stores:
        d.needs_capability(90)
    d.aligned(_WHOLE_WARP)
    d.need("m8n8")
    d.need("b16")
    count, transpose, space = (
        int(d.need("x1", "x2", "x4")[1]),
        d.take("trans"),
        d.space(),
    )
    registers, operand = d.operands(2)[:: -1 if stores else 1]
    rows, address = (
        d.rows(registers, count, U32, written=not stores),
        d.address(operand),
    )
    site = d.site(Kind.WRITE if stores else Kind.READ)

    def addressing(lanes: Lanes) -> tuple[Array, Array]:
        givers = lanes if count == 4 else lanes.where(lanes.lane < 8 * count)
        assert givers is not None
        return givers.threads, address(givers)

    def load(lanes: Lanes) -> None:
        found = lanes.unit.spaces.load(site, space, *addressing(lanes), CHUNK)
        by_warp = found.view(np.uint32).reshape(-1, count, WARP)
        words = by_warp.transpose(1, 0, 2).reshape(count, -1)
        lanes.set("u4", rows, _transposed(words) if transpose else words)

    def store(lanes: Lanes) -> None:
        words = lanes.get("u4", rows)
        words = (_transposed(words) if transpose else words).reshape(count, -1, WARP)
        data = words.transpose(1, 0, 2).reshape(-1, 4).view(np.uint8)
        lanes.unit.spaces.store(site, space, *addressing(lanes), data)

    return store if stores else load


@instruction("movmatrix")
def _op_movmatrix(d: Decoder) -> Action:
    d.aligned(_WHOLE_WARP)
    for word in ("m8n8", "trans", "b16"):
        d.need(word)
    return d.compute(lambda a: _transposed(a[None])[0], U32, U32)
