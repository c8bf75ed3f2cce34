"""Parts that lane kernels are put together from. Each emits through an `IRBuilder`."""

from .descriptors import TensorDescriptor
from .epilogues import CShuffleEpilogue, DirectEpilogue, ElementFunction
from .fma_atom import FmaAtom
from .fragments import FragmentReader
from .grid import WarpGrid, block_tile
from .k_loop import (
    decode_mfma_lanes,
    load_a_row_major_contiguous,
    load_b_col_strided_scalars,
    mfma_atom_for_dtype,
    mfma_k_loop,
    mfma_k_loop_dynamic_K,
    store_acc_to_global,
)
from .lds import LdsAccess, LdsLayout
from .loaders import AsyncTileLoader, CoalescedTileLoader
from .matrices import Matrix
from .pipeline import SchedulePolicy, SoftwarePipeline
from .reductions import block_lds_reduce, wave_reduce
from .thread_maps import ThreadMap
from .transforms import embed, indirect, merge, pad, pad_dynamic, pass_through, unmerge
from .views import TensorView, make_buffer_view, make_global_view, make_lds_view
from .windows import TileWindow, load_fragment, make_tile_window, store_fragment

__all__ = [
    "AsyncTileLoader",
    "CShuffleEpilogue",
    "CoalescedTileLoader",
    "DirectEpilogue",
    "ElementFunction",
    "FmaAtom",
    "FragmentReader",
    "LdsAccess",
    "LdsLayout",
    "Matrix",
    "SchedulePolicy",
    "SoftwarePipeline",
    "TensorDescriptor",
    "TensorView",
    "ThreadMap",
    "TileWindow",
    "WarpGrid",
    "block_lds_reduce",
    "block_tile",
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
