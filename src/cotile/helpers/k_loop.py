"""The K loop of one matrix atom, and plain loads and stores for its fragments.

All of it serves WMMA atoms as well as MFMA ones.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ..arch import MmaAtom, mma_atom
from ..arch.amd import DEFAULT_ARCH, ArchTarget
from ..arch.mma import DType, is_named
from ..ir import IRBuilder, Value
from ..ir.builder import Index
from .indices import alike, known
from .views import make_global_view
from .windows import load_fragment, store_fragment

# A loader gets the builder and the step's number, which counts atoms along K.
Loader = Callable[[IRBuilder, Value], Value]
# A hook gets the builder, the accumulator and the step, and gives the next accumulator.
Hook = Callable[[IRBuilder, Value, Value], Value]


def mfma_k_loop(
    b: IRBuilder,
    *,
    K: Index,
    atom: MmaAtom,
    load_a: Loader,
    load_b: Loader,
    per_tile_post_mfma: Hook | None = None,
    initial_acc: Value | None = None,
    iv_name: str = "kt",
    acc_name: str = "acc",
    ragged: bool = False,
) -> Value:
    """The accumulator after `K / atom.k` steps.

    `atom.k` must divide `K`, or the build or the launch fails, unless `ragged` promises
    that the loaders give zeros beyond `K`.
    """
    depth, step = alike(b, K, atom.k)
    if not ragged:
        divides = b.cmp_eq(depth % step, 0)
        message = f"K is not a multiple of {atom.k}, the depth of {atom.name}"
        hint = "pad K, or pass `ragged=True` and load through bounded views"
        if known(divides) == 0:
            b.refuse(message, hint)
        b.require(divides, message, hint=hint)
    start = atom.zero_acc(b) if initial_acc is None else initial_acc
    steps = b.cdiv(depth, step) if ragged else depth // step
    loop = b.scf_for_iter(0, steps, 1, [(acc_name, start)], iv_name)
    with loop as (kt, (acc,)):
        acc = atom.emit(b, load_a(b, kt), load_b(b, kt), acc)
        b.scf_yield(per_tile_post_mfma(b, acc, kt) if per_tile_post_mfma else acc)
    return loop.results[0]


def mfma_k_loop_dynamic_K(
    b: IRBuilder,
    *,
    K_runtime: Value,
    atom: MmaAtom,
    load_a: Loader,
    load_b: Loader,
    per_tile_post_mfma: Hook | None = None,
    initial_acc: Value | None = None,
    iv_name: str = "kt",
    acc_name: str = "acc",
    ragged: bool = False,
) -> Value:
    """`mfma_k_loop`, for a K that the kernel is given."""
    return mfma_k_loop(
        b,
        K=K_runtime,
        atom=atom,
        load_a=load_a,
        load_b=load_b,
        per_tile_post_mfma=per_tile_post_mfma,
        initial_acc=initial_acc,
        iv_name=iv_name,
        acc_name=acc_name,
        ragged=ragged,
    )


def mfma_atom_for_dtype(
    dtype: DType,
    m: int = 16,
    n: int = 16,
    *,
    prefer_packed_k: bool = True,
    arch: str | ArchTarget = DEFAULT_ARCH,
) -> MmaAtom:
    """The chip's deepest atom of `m` by `n`, or else its shallowest."""
    depths = [op.k for op in ArchTarget.from_gfx(arch).mma.select(dtype, m=m, n=n)]
    k = None if prefer_packed_k else min(depths, default=None)
    return mma_atom(dtype, m, n, k, arch)


class LaneDecode(NamedTuple):
    """A lane's row of A, its column of B, and which run of K it starts with."""

    lane: Value
    m_in_atom: Value
    n_in_atom: Value
    k_blk: Value


def decode_mfma_lanes(b: IRBuilder, atom: MmaAtom, lane: Value) -> LaneDecode:
    layout = atom.a_layout()
    row, depth = layout.origin(lane)
    return LaneDecode(
        lane, row, atom.b_layout().origin(lane)[1], b.div(depth, layout.run)
    )


def load_a_row_major_contiguous(
    b: IRBuilder,
    *,
    A: Value,
    atom: MmaAtom,
    lane_decode: LaneDecode,
    m_tile_base: Index,
    k_tile_base: Index,
    K: Index,
) -> Value:
    """The fragment of the row-major A(M, K) whose first element is at the two bases."""
    view = make_global_view(A, [None, K], atom.op.a_dtype)
    window = view.tile([atom.m, atom.k], [m_tile_base, k_tile_base])
    return load_fragment(b, window, atom.a_layout(), lane_decode.lane)


def load_b_col_strided_scalars(
    b: IRBuilder,
    *,
    B: Value,
    atom: MmaAtom,
    lane_decode: LaneDecode,
    n_tile_base: Index,
    k_tile_base: Index,
    N: Index,
) -> Value:
    """The fragment of the row-major B(K, N), whose elements lie a row apart."""
    view = make_global_view(B, [None, N], atom.op.b_dtype)
    window = view.tile([atom.k, atom.n], [k_tile_base, n_tile_base])
    return load_fragment(b, window, atom.b_layout(), lane_decode.lane)


def store_acc_to_global(
    b: IRBuilder,
    *,
    C: Value,
    atom: MmaAtom,
    lane_decode: LaneDecode,
    m_tile_base: Index,
    n_tile_base: Index,
    acc: Value,
    N: Index,
    out_dtype: DType | None = None,
    atomic_add: bool = False,
    epilogue: Callable[..., object] | None = None,
) -> None:
    """Write or add `acc` to the row-major C(M, N), converted to what `C` points to.

    `out_dtype`, if given, must be that type. An `epilogue` writes instead, and is given
    `(b, atom, lane_decode, C, m_tile_base, n_tile_base, acc, N, out_dtype)`.
    """
    view, lane = make_global_view(C, [None, N]), lane_decode.lane
    if out_dtype is not None and not is_named(view.dtype, out_dtype):
        hint = "leave `out_dtype` out, or `bitcast` the pointer"
        b.refuse(f"`out_dtype` is {out_dtype}, but `C` points to {view.dtype}", hint)
    if epilogue is not None:
        if atomic_add:
            b.refuse("an `epilogue` does all the writing", "leave `atomic_add` out")
        bases = m_tile_base, n_tile_base
        epilogue(b, atom, lane_decode, C, *bases, acc, N, out_dtype or view.dtype.name)
        return
    window = view.tile([atom.m, atom.n], [m_tile_base, n_tile_base])
    result = b.cast(acc, view.dtype)
    if not atomic_add:
        store_fragment(b, window, atom.c_layout(), lane, result)
        return
    for i in range(atom.c_per_lane):
        place = atom.lane_to_output(b, lane, i)
        window.atomic_add(b, *place, value=b.vec_extract(result, i))
