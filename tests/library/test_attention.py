"""Attention against float64. Cases share their specs, since each one is compiled."""

import numpy as np
import pytest
from support.attention import paginate, reference
from support.cpus import num_threads
from support.library import assert_close, everywhere, normal, on, poisoned

import cotile
from cotile import ops
from cotile.kernels import AttentionSpec, build_attention, is_valid_spec

# On a CPU, few rows and many take different kernels.
both_kernels = pytest.mark.parametrize("queries", [1, 70])


def inputs(queries, keys, *, heads=(2, 2), sizes=(24, 24), batches=2, dtype="f32"):
    return (
        normal(batches, heads[0], queries, sizes[0], dtype=dtype),
        normal(batches, heads[1], keys, sizes[0], dtype=dtype, seed=1),
        normal(batches, heads[1], keys, sizes[1], dtype=dtype, seed=2),
    )


def check(q, k, v, **options):
    result = ops.attention(q, k, v, **options)
    assert result.dtype == q.dtype
    assert_close(result, reference(q, k, v, **options)[0])
    return result


@pytest.fixture
def four_threads():
    """More threads than blocks, so that a CPU splits the keys as a GPU does."""
    with num_threads(4):
        yield


@everywhere
def test_nothing_hidden_reaches_the_result(place):
    q, k, v = inputs(35, 140, heads=(2, 1), sizes=(24, 8), dtype="bf16")
    mask, lengths = normal(35, 140) > -1, np.array([140, 9], np.int32)
    mask[20], mask[:, 131] = False, False
    k[0, :, 131], k[1, :, 9:], v[1, :, 9:] = np.nan, np.inf, np.nan
    options = {"causal": True, "align": "bottom_right", "lengths": lengths}
    options |= {"mask": mask, "sinks": np.array([1.5, -np.inf], np.float32)}
    expected, log_sums = reference(q, k, v, **options)
    with on(place):
        views = map(poisoned, (q, k, v))
        result, stats = ops.attention(*views, **options, return_stats=True)
    assert np.isfinite(expected).all()
    assert_close(result, expected)
    assert_close(stats, log_sums)
    assert not result[:, :, 20].any() and not result[1, :, :26].any()


@everywhere
def test_nan_and_infinity_reach_just_the_rows_that_see_them(place):
    q, k, v = inputs(9, 9, heads=(1, 1), sizes=(8, 8), batches=1)
    q[0, 0, 1, 0], k[0, 0, 8, 2], v[0, 0, 6, 3], v[0, 0, 4, 5] = *[np.nan] * 3, np.inf
    with on(place):
        result = check(q, k, v, causal=True)[0, 0]
    assert np.isfinite(result).all(1).nonzero()[0].tolist() == [0, 2, 3]
    assert result[4, 5] == np.inf and np.isfinite(result[7, 0])


@everywhere
@pytest.mark.usefixtures("four_threads")
def test_paged_decode(place):
    q, k, v = inputs(1, 520, heads=(4, 1), sizes=(16, 16), dtype="f16")
    lengths = np.array([515, 3], np.int32)
    k_pool, v_pool, table = paginate(k, v, lengths, 16, 33)
    out = np.ones_like(q)
    with on(place):
        for page in (-1, table.size):
            bad = np.where(table == table[0, 32], np.int32(page), table)
            with pytest.raises(cotile.Error, match="names no page"):
                ops.paged_attention(q, k_pool, v_pool, bad, lengths, out=out)
        assert (out == 1).all()
        ops.paged_attention(q, k_pool, v_pool, table, lengths, out=out)
    assert_close(out, reference(q, k, v, lengths=lengths)[0])


def test_paged_prefill_needs_no_page_before_its_window():
    q, k, v = inputs(20, 200, heads=(3, 1))
    lengths = np.array([199, 0])
    k_pool, v_pool, table = paginate(k, v, lengths, 12, 17)
    table[0, :2] = -1
    result = ops.paged_attention(q, k_pool, v_pool, table, lengths, window=(150, 0))
    options = {"align": "bottom_right", "window": (150, 0), "lengths": lengths}
    assert_close(result, reference(q, k, v, **options)[0])
    for length in (-1, 12 * 17 + 1):
        with pytest.raises(cotile.LaunchError, match="'lengths' is negative, or more"):
            ops.paged_attention(q, k_pool, v_pool, table, np.array([0, length]))


@both_kernels
@pytest.mark.parametrize("keys", [0, 1, 7, 64, 129, 300])
@pytest.mark.parametrize("align", ["top_left", "bottom_right"])
def test_bands(queries, keys, align):
    q, k, v = map(poisoned, inputs(queries, keys))
    for causal, window in [(0, None), (1, None), (0, (5, 9)), (1, (130, None))]:
        check(q, k, v, causal=causal, window=window, align=align)


@both_kernels
def test_scales_and_large_scores(queries):
    q, k, v = (np.round(x * 4) for x in inputs(queries, 300))
    for scale in (0, -0.25, 1024):
        check(q, k, v, scale=scale)


@both_kernels
def test_masks_broadcast(queries):
    q, k, v = inputs(queries, 300, heads=(2, 1))
    for shape in [(), (300,), (queries, 1), (2, 1, 1, 300), (2, 1, 300), q.shape[:3]]:
        mask = normal(*shape, *[300] * (shape == q.shape[:3]))
        check(q, k, v, mask=np.where(mask < -1, np.float32(-np.inf), mask))
    # A whole tile is hidden. The lowest finite number hides nothing.
    mask = np.full((queries, 300), np.finfo(np.float32).min)
    mask[:, :150], k[:, :, :150], v[:, :, :150] = -np.inf, np.nan, np.inf
    check(q, k, v, mask=np.broadcast_to(mask, (2, 2, queries, 300)))


@pytest.mark.usefixtures("four_threads")
def test_split_keys_merge_with_their_statistics():
    q, k, v = inputs(2, 1100, heads=(8, 1), batches=1)
    options = {"mask": np.arange(1100) % 600 > 400, "sinks": normal(8)}
    v[:, :, 1000] = np.nan
    result, stats = ops.attention(q, k, v, **options, return_stats=True)
    expected, log_sums = reference(q, k, v, **options)
    assert_close(result, expected)
    assert_close(stats, log_sums)


@pytest.mark.parametrize("queries", [5, 33])
def test_tiles_that_are_no_power_of_two(queries):
    check(*inputs(queries, 70), causal=True)


def test_layouts():
    q, k, v = inputs(70, 40)
    expected = check(q, k, v)
    views = [x.swapaxes(1, 2).copy().swapaxes(1, 2) for x in (q, k, v)]
    result = ops.attention(*views)
    assert (result == expected).all() and result.swapaxes(1, 2).flags.c_contiguous
    check(np.asfortranarray(q), k[:, :, ::-1], np.broadcast_to(v[:1], v.shape))
    assert ops.attention(q, k, v, out=q) is q and (q == expected).all()


@pytest.mark.parametrize("empty", [{"batches": 0}, {"heads": (0, 0)}, {"queries": 0}])
def test_empty(empty):
    q, k, v = inputs(**{"queries": 3, "keys": 5, **empty})
    assert ops.attention(q, k, v).shape == q.shape


def test_conventions_are_torchs():
    torch = pytest.importorskip("torch")
    q, k, v = map(torch.from_numpy, inputs(70, 90, heads=(2, 1)))
    mask = torch.from_numpy(normal(70, 90))
    mask[3] = -np.inf
    sdpa = torch.nn.functional.scaled_dot_product_attention
    expected = sdpa(q, k, v, mask, enable_gqa=True)
    torch.testing.assert_close(ops.attention(q, k, v, mask=mask), expected)
    k, v = k.expand(2, 2, 90, 24), v.expand(2, 2, 90, 24)
    expected = sdpa(q, k, v, is_causal=True)
    torch.testing.assert_close(ops.attention(q, k, v, causal=True), expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"q": normal(2, 3, 24)}, r"'q' has the shape \[2, 3, 24\]"),
        ({"q": normal(2, 3, 3, 24)}, "'q' has 3 heads, and 'k' has 2"),
        ({"k": None}, "'k' is None"),
        ({"k": normal(2, 2, 5, 8)}, r"pass one of \[2, 2, 5, 24\]"),
        ({"v": normal(2, 2, 6, 24)}, r"pass one of \[2, 2, 5, 24\]"),
        ({"v": normal(2, 2, 5, 0)}, "a size of at least 1"),
        ({"v": normal(2, 2, 5, 24, dtype="f16")}, "'v' holds f16"),
        ({"mask": normal(2, 5)}, r"broadcasts to \[2, 2, 3, 5\]"),
        ({"mask": np.ones(5, np.int64)}, "'mask' holds i64"),
        ({"lengths": np.ones(3, np.int64)}, r"pass one of \[2\]"),
        ({"sinks": normal(3)}, r"pass one of \[2\]"),
        ({"causal": normal(3, 5) > 0}, "a mask as mask="),
        ({"scale": "1"}, "'scale' is '1'"),
        ({"align": "left"}, "top_left, bottom_right"),
        ({"window": (-1, 0)}, "None for no limit"),
        ({"window": 4}, r"pass \(before, after\)"),
    ],
)
def test_refusals(change, message):
    with pytest.raises(cotile.LaunchError, match=message):
        ops.attention(**dict(zip("qkv", inputs(3, 5), strict=True)) | change)


@pytest.mark.parametrize("place", ["cpu", "sim"])
def test_narrow_products(place):
    """The operator asks for them only where the CPU has AMX."""
    q, k, v = inputs(40, 300, heads=(2, 1), dtype="bf16", batches=1)
    k[0, 0, 299], v[0, 0, 290, 3] = np.nan, np.inf
    spec = AttentionSpec("bf16", 24, group=2, narrow=True)
    (kernel,) = cotile.compile(build_attention(spec, place), place)
    kernel(q, k, v, o := np.ones_like(q), -0.25, 1000, 0, True)
    options = {"causal": True, "align": "bottom_right", "scale": -0.25}
    assert_close(o, reference(q, k, v, **options)[0])


def test_specs():
    assert build_attention(AttentionSpec("f16", 256), "sm_86").name == "attention"
    for spec, reason in [
        (AttentionSpec(head_size=0), "head_size is 0"),
        (AttentionSpec(page_size=16), "with pages, lengths is None"),
        (AttentionSpec(head_size=512, tile_kv=256), "shared"),
    ]:
        ok, why = is_valid_spec(spec, "sm_80")
        assert not ok and reason in why


@pytest.mark.parametrize(("arch", "op"), [("sm_80", "mma.sync"), ("gfx942", "mfma")])
def test_gpus_use_their_matrix_instructions(arch, op):
    kernel = build_attention(AttentionSpec("bf16", 32), arch)
    assert op in cotile.compile(kernel, arch).attention.asm
