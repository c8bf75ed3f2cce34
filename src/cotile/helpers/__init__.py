"""Parts that lane kernels are put together from. Each emits through an `IRBuilder`."""

from .descriptors import TensorDescriptor
from .k_loop import (
    decode_mfma_lanes,
    load_a_row_major_contiguous,
    load_b_col_strided_scalars,
    mfma_atom_for_dtype,
    mfma_k_loop,
    mfma_k_loop_dynamic_K,
    store_acc_to_global,
)
from .reductions import block_lds_reduce, wave_reduce
from .transforms import embed, indirect, merge, pad, pad_dynamic, pass_through, unmerge
from .views import TensorView, make_buffer_view, make_global_view, make_lds_view
from .windows import TileWindow, load_fragment, make_tile_window, store_fragment

__all__ = [
    "TensorDescriptor",
    "TensorView",
    "TileWindow",
    "block_lds_reduce",
    "decode_mfma_lanes",
    "embed",
    "indirect",
    "load_a_row_major_contiguous",
    "load_b_col_strided_scalars",
    "load_fragment",
    "make_buffer_view",
    "make_global_view",
    "make_lds_view",
    "make_tile_window",
    "merge",
    "mfma_atom_for_dtype",
    "mfma_k_loop",
    "mfma_k_loop_dynamic_K",
    "pad",
    "pad_dynamic",
    "pass_through",
    "store_acc_to_global",
    "store_fragment",
    "unmerge",
    "wave_reduce",
]
