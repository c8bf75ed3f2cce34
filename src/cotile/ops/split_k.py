"""When a product is split along K, and running it so."""

from __future__ import annotations

from functools import cache, lru_cache

from ..kernels.spec import is_gpu
from ..kernels.split_k import SplitKSpec
from ..kernels.tiled_product import FEW_ROWS
from .arrays import Tensor
from .call import Call
from .operands import oriented

# The blocks that fill a machine, and the least depth that repays a block's part.
_GPU_BLOCKS, _GPU_DEPTH = 256, 512
_CPU_BLOCKS, _CPU_DEPTH = 16, 2048
# A CPU's threads share out the rows or the columns of any larger tile.
_CPU_TILES = (FEW_ROWS, 128), (47, 64)
# A CPU does less than this many multiply-adds sooner than it wakes a thread.
_CPU_WORK = 1 << 19

_spec = cache(SplitKSpec)


@lru_cache(maxsize=1024)
def split_count(target: str, m: int, n: int, k: int) -> int:
    """Into how many parts to split K. The count of threads has no say in it."""
    tiles = SplitKSpec(few_rows=m <= FEW_ROWS).defaults(target)
    blocks = -(-m // tiles["tile_m"]) * -(-n // tiles["tile_n"])
    if is_gpu(target):
        count = min(_GPU_BLOCKS // max(blocks, 1), k // _GPU_DEPTH)
    elif any(m <= rows and n <= columns for rows, columns in _CPU_TILES):
        count = min(_CPU_BLOCKS, k // _CPU_DEPTH, m * n * k // _CPU_WORK)
    else:
        count = 1
    # Powers of two share out evenly among most counts of cores.
    return 1 << max(count, 1).bit_length() - 1


def run_split(
    call: Call,
    splits: int,
    a: Tensor,
    b: Tensor,
    c: Tensor,
    bias: Tensor = None,
    activation: str | None = None,
) -> None:
    """`c = activation(a @ b + bias)` on checked matrices, with a bias of `[N]`."""
    (a, transposed_a), (b, transposed_b) = oriented(call, a, -1), oriented(call, b, -2)
    spec = _spec(
        call.arrays.dtype(c),
        bias is not None,
        activation,
        transposed_a=transposed_a,
        transposed_b=transposed_b,
        few_rows=is_gpu(call.target) and c.shape[0] <= FEW_ROWS,
    )
    parts = call.empty((splits, *c.shape), "f32")
    call.run(spec, a, b, *([] if bias is None else [bias]), parts, c)
