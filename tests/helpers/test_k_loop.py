"""The K loop and its companions, on both families of atoms."""

import ml_dtypes  # noqa: F401  (names the 8-bit floats for NumPy)
import numpy as np
import pytest
from support.authoring import compiled

import cotile
from cotile import helpers
from cotile.arch import AMD_GPUS
from cotile.ir import F16, F32, I32, IRBuilder, PtrType

chips = pytest.mark.parametrize("arch", ["gfx942", "gfx1100", "gfx1201"])


def start(arch):
    atom = helpers.mfma_atom_for_dtype("f16", arch=arch)
    b = IRBuilder("product")
    params = [
        b.param(name, PtrType(t))
        for name, t in zip("ABC", (F16, F16, F32), strict=True)
    ]
    K = b.param("K", I32)
    b.launch(1, atom.wave_size)
    return b, atom, *params, K


def operands(depth):
    random = np.random.default_rng(depth)
    return [
        random.integers(-3, 4, shape).astype("f2")
        for shape in ((16, depth), (depth, 16))
    ]


@chips
def test_the_companions_a_hook_and_a_first_accumulator(arch):
    b, atom, A, B, C, K = start(arch)
    on = {"atom": atom, "lane_decode": helpers.decode_mfma_lanes(b, atom, b.lane_id())}
    acc = helpers.mfma_k_loop_dynamic_K(
        b,
        K_runtime=K,
        atom=atom,
        load_a=lambda b, kt: helpers.load_a_row_major_contiguous(
            b, A=A, m_tile_base=0, k_tile_base=kt * 16, K=K, **on
        ),
        load_b=lambda b, kt: helpers.load_b_col_strided_scalars(
            b, B=B, n_tile_base=0, k_tile_base=kt * 16, N=16, **on
        ),
        per_tile_post_mfma=lambda b, acc, kt: acc * 2.0,
        initial_acc=atom.zero_acc(b) + 1.0,
    )
    for atomic_add in False, True:
        helpers.store_acc_to_global(
            b,
            C=C,
            m_tile_base=0,
            n_tile_base=0,
            acc=acc,
            N=16,
            atomic_add=atomic_add,
            **on,
        )
    product = compiled(b.kernel, arch)
    (x, y), out = operands(32), np.empty((16, 16), np.float32)
    product(x, y, out, 32)
    assert (out == 4 * (2 * (1 + x[:, :16] @ y[:16]) + x[:, 16:] @ y[16:])).all()
    with pytest.raises(cotile.LaunchError, match="not a multiple of 16"):
        product(x, y, out, 24)


def test_an_epilogue_and_an_out_dtype():
    b, atom, _, _, C, _ = start("gfx942")
    given = {
        "atom": atom,
        "lane_decode": helpers.decode_mfma_lanes(b, atom, b.lane_id()),
        "C": C,
        "m_tile_base": 16,
        "n_tile_base": 32,
        "acc": atom.zero_acc(b),
        "N": 64,
    }
    calls = []
    helpers.store_acc_to_global(
        b, **given, out_dtype="f32", epilogue=lambda *args: calls.append(args)
    )
    assert calls == [(b, *given.values(), "f32")]
    assert not any(op.name == "ptr_store" for op in b.kernel.body.walk())
    with pytest.raises(cotile.BuildError, match="is f16, but `C` points to f32"):
        helpers.store_acc_to_global(b, **given, out_dtype="f16")
    with pytest.raises(cotile.BuildError, match="does all the writing"):
        helpers.store_acc_to_global(b, **given, atomic_add=True, epilogue=print)


@pytest.mark.parametrize(
    ("arch", "op"),
    [
        pytest.param(arch, op, id=f"{arch}-{op.op_id}")
        for arch in ("gfx942", "gfx950", "gfx1100", "gfx1201")
        for op in AMD_GPUS[arch].mma
        if op.a_dtype is not op.b_dtype
    ],
)
def test_an_atom_of_two_input_types(arch, op):
    b, random = IRBuilder("product"), np.random.default_rng(0)
    b.launch(1, op.wave_size)

    def window(name, dtype, layout):
        pointer = b.param(name, PtrType(dtype))
        view = helpers.make_global_view(pointer, layout.shape)
        return view.tile(layout.shape, [0, 0]), layout, b.lane_id()

    def numbers(dtype, shape):
        span = {"int": (-128, 128), "uint": (0, 256), "float": (-8, 9)}[dtype.kind]
        return random.integers(*span, shape).astype(dtype.numpy_name)

    A = helpers.load_fragment(b, *window("A", op.a_dtype, op.a_layout()))
    B = helpers.load_fragment(b, *window("B", op.b_dtype, op.b_layout()))
    C = b.mma(op, A, B, b.const(1, op.c_type))
    helpers.store_fragment(b, *window("C", op.c_dtype, op.c_layout()), C)
    x, y = numbers(op.a_dtype, (op.m, op.k)), numbers(op.b_dtype, (op.k, op.n))
    out = np.empty((op.m, op.n), op.c_dtype.numpy_name)
    compiled(b.kernel, arch)(x, y, out)
    assert (out == x.astype(float) @ y.astype(float) + 1).all()


@chips
def test_a_ragged_k(arch):
    b, atom, A, B, C, K = start(arch)

    def loader(pointer, shape, layout, origin):
        view = helpers.make_global_view(pointer, shape).bounded()
        return lambda b, kt: helpers.load_fragment(
            b, view.tile([16, 16], origin(kt * 16)), layout, b.lane_id()
        )

    load_a = loader(A, [16, K], atom.a_layout(), lambda k: [0, k])
    load_b = loader(B, [K, 16], atom.b_layout(), lambda k: [k, 0])
    with pytest.raises(cotile.CompileError, match="not a multiple of 16"):
        helpers.mfma_k_loop(b, K=21, atom=atom, load_a=load_a, load_b=load_b)
    acc = helpers.mfma_k_loop(
        b, K=K, atom=atom, load_a=load_a, load_b=load_b, ragged=True
    )
    window = helpers.make_global_view(C, [16, 16]).tile([16, 16], [0, 0])
    helpers.store_fragment(b, window, atom.c_layout(), b.lane_id(), acc)
    product = compiled(b.kernel, arch)
    for depth in 0, 1, 21:
        (x, y), out = operands(depth), np.full((16, 16), np.nan, np.float32)
        product(x, y, out, depth)
        assert (out == x @ y).all()
