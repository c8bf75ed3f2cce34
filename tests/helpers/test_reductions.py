"""Reductions over waves and blocks."""

import numpy as np
import pytest
from support.authoring import compiled

import cotile
from cotile.helpers import block_lds_reduce, wave_reduce
from cotile.ir import F32, I32, IRBuilder, PtrType

WAVES = {"cpu": 32, "sim": 32, "sm_80": 32, "gfx942": 64, "gfx1100": 32}


def reduced(target, block, reduce):
    """What each thread of one block holds, and what `reduce` gives it."""
    b = IRBuilder("reduce")
    x, y = (b.param(name, PtrType(I32)) for name in "xy")
    b.launch(1, block)
    thread = b.thread_id_y() * b.block_dim_x() + b.thread_id_x()
    b.global_store(y, thread, reduce(b, b.global_load(x, thread, I32)))
    given = np.random.default_rng(1).integers(-999, 999, np.prod(block), np.int32)
    out = np.empty_like(given)
    compiled(b.kernel, target)(given, out)
    return given, out


@pytest.mark.parametrize("target", WAVES)
@pytest.mark.parametrize("width", [None, 8])
def test_waves(target, width):
    given, out = reduced(target, 128, lambda b, v: wave_reduce(b, v, width=width))
    lanes = width or WAVES[target]
    assert (out == given.reshape(-1, lanes).sum(axis=1).repeat(lanes)).all()


@pytest.mark.parametrize("block", [32, 96])
def test_a_last_wave_of_half_its_lanes(block):
    given, out = reduced("gfx942", block, lambda b, v: wave_reduce(b, v - 999, "max"))
    assert (out[-32:] == given[-32:].max() - 999).all()
    assert (out[:64] == given[:64].max() - 999).all()


@pytest.mark.parametrize("target", ["cpu", "gfx942"])
@pytest.mark.parametrize(
    ("reduce", "wanted"),
    [
        (wave_reduce, "a multiple of 32"),
        (lambda b, v: block_lds_reduce(b, v, block_size=32), "32"),
    ],
)
def test_a_block_that_does_not_fit_fails_on_the_host(target, reduce, wanted):
    b = IRBuilder("k")
    y, thread = b.param("y", PtrType(I32)), b.thread_id_x()
    with b.scf_for(0, 1):
        b.global_store(y, thread, reduce(b, thread))
    kernel, out = compiled(b.kernel, target), np.zeros(48, np.int32)
    with pytest.raises(cotile.LaunchError, match=f"48 threads, but .* needs {wanted}"):
        kernel(out, grid=1, block=48)
    assert not out.any()
    kernel(out, grid=1, block=32)
    assert (out[:32] == sum(range(32))).all()
    head = cotile.lower_kernel_to_llvm(b.kernel).split("amdgpu_kernel")[1]
    assert head.splitlines()[0].count("ptr ") == 1


@pytest.mark.parametrize("target", WAVES)
@pytest.mark.parametrize("block", [16, 35, (24, 4), 256])
def test_blocks_of_any_size_can_reuse_their_lds(target, block):
    def reduce(b, value):
        lds = b.smem_alloc(I32, [64])
        return block_lds_reduce(b, value, lds) - block_lds_reduce(
            b, value, lds, combine="max"
        )

    given, out = reduced(target, block, reduce)
    assert (out == given.sum() - given.max()).all()


def test_the_groups_of_a_tile_kernel():
    def build(threads):
        b = IRBuilder("k")
        y = b.tensor("y", I32, [threads])
        with b.parallel("block", 1), b.parallel("thread", threads) as (t,):
            b.store(y, [t], wave_reduce(b, b.cast(t, I32)))
        return compiled(b.kernel, "sim")

    out = np.zeros(64, np.int32)
    build(64)(out)
    assert (out == np.arange(64).reshape(2, 32).sum(axis=1).repeat(32)).all()
    with pytest.raises(cotile.LaunchError, match="a multiple of 32 threads"):
        build(40)(out[:40])


def test_a_function_combines():
    given, out = reduced(
        "gfx950", 192, lambda b, v: block_lds_reduce(b, v, combine=b.xor)
    )
    assert (out == np.bitwise_xor.reduce(given)).all()


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda b, v: wave_reduce(b, v, "mean"), "not a reduction"),
        (lambda b, v: wave_reduce(b, v, width=64), "groups of 64"),
        (lambda b, v: block_lds_reduce(b, v, block_size=64), "blocks of 128"),
        (lambda b, v: block_lds_reduce(b, v, b.smem_alloc(F32, [2])), "needs 4 of f32"),
    ],
)
def test_mistakes(mistake, words):
    b = IRBuilder("k")
    b.launch(1, 128)
    with pytest.raises(cotile.CompileError, match=words):
        mistake(b, b.const_f32(1.0))
