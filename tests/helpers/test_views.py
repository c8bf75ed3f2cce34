"""Views, transforms and windows, run against NumPy."""

import numpy as np
import pytest
from support.authoring import compiled

import cotile
from cotile.arch import mma_atom
from cotile.helpers import (
    TensorDescriptor,
    embed,
    indirect,
    load_fragment,
    make_buffer_view,
    make_global_view,
    make_lds_view,
    merge,
    pad,
    pad_dynamic,
    pass_through,
    store_fragment,
    unmerge,
)
from cotile.ir import F16, F32, I32, I64, U8, IRBuilder, PtrType, as_int

PORTABLE = [
    ("cpu", make_global_view),
    ("sim", make_buffer_view),
    ("sm_80", make_global_view),
]
AMD = [
    ("gfx942", make_buffer_view),
    ("gfx1201", make_buffer_view),
    ("gfx950", make_global_view),
]
everywhere = pytest.mark.parametrize(("target", "make_view"), PORTABLE + AMD)


def run(b, target, *args):
    compiled(b.kernel, target)(*args)


def counting(*shape, dtype=np.float32):
    return np.arange(1, np.prod(shape) + 1).reshape(shape).astype(dtype)


def located(desc, **coords):
    offset, valid = desc.offset(IRBuilder("k"), **coords)
    return as_int(offset) if valid is None or as_int(valid) else None


@everywhere
@pytest.mark.parametrize("dtype", [F16, F32])
def test_ragged_vectors_read_zeros_and_drop_stores(target, make_view, dtype):
    b = IRBuilder("shift")
    x, y = (b.param(name, PtrType(dtype)) for name in "xy")
    rows, columns = b.param("rows", I32), b.param("columns", I64)
    b.launch(1, 32)
    source = make_view(x, [rows, columns]).bounded().tile([8, 16], [-1, -2])
    target_view = make_view(y, [7, 11], strides=[12, 1]).bounded()
    row, column = b.thread_id_x() // 4, b.thread_id_x() % 4 * 4
    target_view.store_vec(b, [row, column], source.load_vec(b, row, column, n=4))
    given, out = (
        counting(5, 7, dtype=dtype.numpy_name),
        np.full((8, 12), -1, dtype.numpy_name),
    )
    expected = out.copy()
    expected[:7, :11] = np.pad(given, [(1, 1), (2, 2)])
    run(b, target, given, out, 5, 7)
    assert (out == expected).all()


@everywhere
def test_a_convolution_s_patches(target, make_view):
    b = IRBuilder("patches")
    x, y = (b.param(name, PtrType(F32)) for name in "xy")
    b.launch(2 * 3 * 3, 9)
    image = make_view(x, [2, 5, 6, 4], coord_names=["n", "h", "w", "c"]).transform(
        unmerge("m", ["n", "ho", "wo"], [2, 3, 3]),
        embed(["ho", "r"], "h", [2, 1], offset=-1, lo=0, hi=5),
        embed(["wo", "s"], "w", [2, 1], offset=-1, lo=0, hi=6),
        unmerge("k", ["r", "s", "c"], [3, 3, 4]),
    )
    assert image.desc.upper_names == ("m", "k") and image.shape == (18, 36)
    place = [b.block_id_x(), b.thread_id_x() * 4]
    patch = image.load_vec(b, place, 4, aligned=True)
    make_view(y, [18, 36]).store_vec(b, place, patch, aligned=True)
    assert sum("load" in op.name for op in b.kernel.body.walk()) == 1
    given, out = counting(2, 5, 6, 4), np.empty((18, 36), np.float32)
    run(b, target, given, out)
    padded = np.pad(given, [(0, 0), (1, 1), (1, 1), (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2))
    assert (
        out == windows[:, ::2, ::2].transpose(0, 1, 2, 4, 5, 3).reshape(18, 36)
    ).all()


@everywhere
def test_pages_are_looked_up_only_where_valid(target, make_view):
    b = IRBuilder("paged")
    x, y = (b.param(name, PtrType(F32)) for name in "xy")
    table, length = b.param("table", PtrType(I32)), b.param("length", I32)
    b.launch(1, 64)
    tokens = make_view(x, [6, 4], coord_names=["page", "slot"]).transform(
        indirect("block", "page", table, base=1),
        unmerge("token", ["block", "slot"], [16, 4]),
        pad_dynamic("token", hi=length),
    )
    b.global_store(y, b.thread_id_x(), tokens.load_scalar(b, [b.thread_id_x()]))
    pages, out = counting(6, 4), np.empty(64, np.float32)
    run(b, target, pages, out, np.int32([0, 5, 2, 3]), 10)
    assert (out == np.pad(pages[[5, 2, 3]].ravel()[:10], (0, 54))).all()


@everywhere
def test_a_transpose_through_padded_lds_and_atomic_sums(target, make_view):
    b = IRBuilder("transpose")
    x, y, sums = (b.param(name, PtrType(F32)) for name in ("x", "y", "sums"))
    b.launch(1, 32)
    row, column = b.thread_id_x() // 2, b.thread_id_x() % 2 * 8
    tile = make_lds_view(b, dtype=F32, shape=[16, 16], strides=[17, 1])
    part = make_view(x, [16, 16]).load_vec(b, [row, column], 8, aligned=True)
    tile.store_vec(b, [row, column], part)
    make_view(sums, [15]).bounded().atomic_add(b, [row], b.vector_sum(part))
    b.sync()
    moved = tile.load_vec(b, [column, row], 8, axis=0)
    make_view(y, [16, 16]).store_vec(b, [row, column], moved)
    given, out, totals = (
        counting(16, 16),
        np.empty((16, 16), np.float32),
        np.zeros(16, np.float32),
    )
    run(b, target, given, out, totals)
    assert (out == given.T).all()
    assert totals.tolist() == [*given.sum(axis=1)[:15], 0]


@pytest.mark.parametrize("arch", ["gfx950", "gfx1100", "gfx1201"])
def test_a_fragment_goes_back_where_it_came_from(arch):
    atom = mma_atom("f16", arch=arch)
    for layout in atom.op.lane_maps:
        b = IRBuilder("there_and_back")
        x, y = (
            make_global_view(b.param(name, PtrType(F16)), layout.shape) for name in "xy"
        )
        b.launch(1, atom.wave_size)
        held = load_fragment(b, x.tile(layout.shape, [0, 0]), layout, b.lane_id())
        store_fragment(b, y.tile(layout.shape, [0, 0]), layout, b.lane_id(), held)
        given, out = counting(*layout.shape, dtype="f2"), np.zeros(layout.shape, "f2")
        run(b, arch, given, out)
        assert (out == given).all()


def test_offsets_pass_2_to_the_31_in_a_sparse_array():
    b = IRBuilder("far")
    x, row, pitch = (
        b.param("x", PtrType(U8)),
        b.param("row", I32),
        b.param("pitch", I32),
    )
    b.launch(1, 1)
    make_global_view(x, [None, pitch]).store_scalar(b, [row, 1], 7)
    make_global_view(x, [1 << 16, 1 << 16]).store_scalar(b, [row, 2], 8)
    flat = make_global_view(x, [None]).transform(
        merge(["i", "j"], "d0", [pitch, pitch])
    )
    flat.store_scalar(b, [row, 3], 9)
    line = make_global_view(x, [1 << 32]).tile([1 << 17], [row * 65533])
    line.store_scalar(b, 98311, value=10)
    memory = np.zeros((1 << 15) + 2 << 16, np.uint8)
    run(b, "cpu", memory, (1 << 15) + 1, 1 << 16)
    assert memory[-(1 << 16) :][:5].tolist() == [0, 7, 8, 9, 10]


def test_a_far_coordinate_cannot_wrap_into_bounds():
    small = TensorDescriptor.naive("x", [8], coord_names=["i"])
    assert located(small.transform(pad("i", 0, 8)), i=(1 << 32) + 1) is None
    stepped = small.transform(embed(["j"], "i", [1 << 16], lo=0, hi=8))
    assert located(stepped, j=1 << 16) is None
    renamed = small.transform(pass_through("j", "i"), pass_through("j"))
    assert renamed.shape == (8,) and located(renamed, j=5) == 5


def test_a_view_of_a_resource_keeps_its_range():
    b = IRBuilder("short")
    x = b.param("x", PtrType(F32))
    b.launch(1, 4)
    make_buffer_view(b.buffer_rsrc(x, 12), [4]).store_scalar(b, [b.thread_id_x()], 1.0)
    out = np.zeros(4, np.float32)
    run(b, "gfx942", out)
    assert out.tolist() == [1, 1, 1, 0]


def test_a_buffer_of_2_gib_is_refused():
    b = IRBuilder("big")
    x, n = b.param("x", PtrType(F32)), b.param("n", I32)
    b.launch(1, 1)
    with pytest.raises(cotile.CompileError, match="spans 2 GiB"):
        make_buffer_view(x, [1 << 29])
    make_buffer_view(x, [n]).store_scalar(b, [0], 1.0)
    out = np.zeros(1, np.float32)
    with pytest.raises(cotile.LaunchError, match="spans 2 GiB"):
        run(b, "gfx942", out, 1 << 29)
    assert out[0] == 0


@pytest.mark.parametrize(
    ("transforms", "words"),
    [
        (lambda: [pad("z", 0, 1)], "no coordinate 'z', but i, j"),
        (lambda: [pass_through("a", "i"), pass_through("b", "i")], "two transforms"),
        (lambda: [pass_through("i", "j"), pass_through("j", "i")], "cycle"),
        (lambda: [unmerge("m", ["i", "j"], [4])], "list of 1 names"),
        (lambda: [unmerge("m", ["i", "j"], [4, 0])], "extents > 0"),
    ],
)
def test_bad_transforms(transforms, words):
    desc = TensorDescriptor.naive("x", [4, 4], coord_names=["i", "j"])
    with pytest.raises(ValueError, match=words):
        desc.transform(*transforms())


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda b, x: x.load_scalar(b, [0]), "takes 2 indices, not 1"),
        (lambda b, x: x.load_vec(b, [0], 2, axis=1), "takes 2 indices, not 1"),
        (lambda b, x: x.load_scalar(b, [0, 0.5]), "must be an integer"),
        (lambda b, x: x.desc.offset(b, row=1), "coordinates d0, d1, not row"),
        (lambda b, x: x.store_scalar(b, [0, 0], b.const_i32(1)), "f32, not i32"),
        (lambda b, x: x.tile([2, 2], [0, 0]).load_scalar(b, 2, 0), "outside a window"),
        (
            lambda b, x: x.tile([2, 2], [0, 0]).load_vec(b, 0, 1, n=2),
            "outside a window",
        ),
        (lambda b, x: make_global_view(b.const_i32(0), [1]), "needs a pointer"),
    ],
)
def test_a_mistake_is_reported_at_the_author_s_line(mistake, words):
    b = IRBuilder("k")
    x = make_global_view(b.param("x", PtrType(F32)), [4, 4])
    with pytest.raises(cotile.CompileError, match=words) as caught:
        mistake(b, x)
    assert caught.value.diagnostics[0].location.file == __file__
