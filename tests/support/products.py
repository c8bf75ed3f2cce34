"""Kernels of one `mma`, in the forms that a GPU lowers differently."""

import numpy as np

from cotile.ir import F16, F32, IRBuilder
from cotile.ir.arithmetic import dtype_of

from .emulation import integers, unwritten

# A result is the next product's A.
CHAINED = """
__co__ void k(global f16 [64, 32] a, global f16 [32, 32] b, global f32 [64] peaks,
              global f32 [32] bias, global f16 [32, 64] out) {
  parallel by 1 : block {
    x = dma.copy a => shared;
    y = dma.copy b => shared;
    first = mma.fill.f32 0.0f;
    mma.op.row.col first, x.data, y.data;
    apply {i, j} in [64, 32] first.at(i, j) += bias.at(j);
    reduce_max(peaks, first, 1);
    frag f16 [64, 32] narrow;
    copy(narrow, first);
    second = mma.fill.f32 0.0f;
    mma.op.row.row second, narrow, y.data;
    shared f16 [32, 64] staged;
    mma.store.transp second, staged;
    dma.copy staged => out;
  }
}"""


def chained_arguments():
    a, b = integers(64, 32, dtype=np.float16), integers(32, 32, dtype=np.float16)
    return a, b, unwritten(64), integers(32), unwritten(32, 64, dtype=np.float16)


def build(shape, elem=F16, acc=F32, majors="kk", level=None, staged=True, **attrs):
    """One tile. A major of `m` stores an operand with K down its rows."""
    m, n, k = shape
    b = IRBuilder("k", reuse=True)
    word = attrs.pop("word", None)
    shapes = [(m, k // 2 if word else k), (n, k)]
    shapes = [
        s[:: 1 if major == "k" else -1] for s, major in zip(shapes, majors, strict=True)
    ]
    tensors = [b.tensor(name, elem, s) for name, s in zip("ab", shapes, strict=True)]
    meta = b.tensor("meta", word, [m, k // (8 * word.size)]) if word else None
    out = b.tensor("c", acc, [m, n])

    def multiply():
        total = b.alloc(acc, [m, n], "frag")
        b.copy(out, total)
        left = tensors[0] if majors[0] == "k" else b.permute(tensors[0], 1, 0)
        right = b.permute(tensors[1], 1, 0) if majors[1] == "k" else tensors[1]
        b.tile_mma(total, left, right, meta, **attrs)
        b.copy(total, out)

    with b.parallel("block", 1):
        for position, shape in enumerate(shapes if staged else ()):
            tile = b.alloc(elem, shape, "shared")
            b.copy(tensors[position], tile, engine="tma")
            tensors[position] = tile
        if level is None:
            multiply()
        else:
            with b.parallel(*level):
                multiply()
    arguments = [
        integers(*s, dtype=dtype_of(elem), seed=n) for n, s in enumerate(shapes)
    ]
    if word:
        kept = np.sort(
            np.random.default_rng(0).random((m, k // 4, 4)).argsort()[..., :2]
        )
        nibbles = (kept[..., 0] | kept[..., 1] << 2).astype(np.uint8)
        arguments.append((nibbles[:, ::2] | nibbles[:, 1::2] << 4).view(dtype_of(word)))
    return b.kernel, [*arguments, integers(m, n, dtype=dtype_of(acc))]
