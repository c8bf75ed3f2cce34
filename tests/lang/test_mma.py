"""Every spelling of `mma`, and fragments, against float64 NumPy."""

import ml_dtypes
import numpy as np
import pytest
from support.programs import diagnostics_of, kernel_of
from support.tensors import guards_intact, poisoned, random

import cotile

M, N, K = 16, 24, 32
A, B = random(M, K), random(K, N)
PRODUCT = A.astype(np.float64) @ B


def in_block(body, *params, **options):
    """A kernel of one block, whose parameters are global."""
    listed = ", ".join(f"global {param}" for param in params)
    return kernel_of(
        f"__co__ void k({listed}) {{ parallel by 1 : block {{ {body} }} }}", **options
    )


def run(body, *arrays, shape=(M, N), **options):
    """The output `o` of a body over f32 arrays named a, b, c and d."""
    params = [
        f"f32 {list(x.shape)} {name}" for name, x in zip("abcd", arrays, strict=False)
    ]
    output = poisoned(*shape)
    in_block(body, *params, f"f32 {list(shape)} o", **options)(*arrays, output)
    assert guards_intact(output)
    return output


def assert_close(found, expected, tolerance=1e-5):
    np.testing.assert_allclose(found, expected, atol=tolerance, rtol=tolerance)


@pytest.mark.parametrize(
    ("op", "a", "b"),
    [
        ("mma.row.col", A, B),
        ("mma.row.row", A, B.T),
        ("mma.col.col", A.T, B),
        ("mma.col.row", A.T, B.T),
        ("mma.op", A, B),
        ("mma.op", A, B.T),
        ("mma.op.col.row <16, 8, 8>", A.T, B.T),
    ],
    ids=lambda value: (
        value if isinstance(value, str) else "x".join(map(str, value.shape))
    ),
)
def test_layouts(op, a, b):
    body = f"acc = mma.fill 1.0f; {op} acc, a, b; mma.store acc, o;"
    assert_close(run(body, a, b), PRODUCT + 1)


SPELLINGS = {
    "loaded operands": """
        acc = mma.fill.f32 0.0f;
        foreach k in 4 {
          x = mma.load.swiz<32> a.chunkat(_, k);
          frag f32 [8, 24] y;
          mma.load b.chunkat(k, _), y;
          mma.row.col acc, x, y;
          mma.commit;
        }
        mma.wait<0>;
        mma.store acc, o;""",
    "a future": """
        acc = mma.fill.f32 0.0f;
        [[schedule(k_tiles(3, 2, 1, 0))]] done = mma.op.async acc, a, b;
        wait done;
        mma.store.async acc, o;""",
    "private to each group, across entries": """
        acc = mma.fill 0.0f;
        foreach k in 2 parallel g by 2 : group {
          mma.row.col acc, a.chunkat(g, k), b.chunkat(k, _);
          if (k == 1) mma.store acc, o.chunkat(g, _);
        }""",
    "a block's copy inside a group level": """
        parallel g by 2 : group {
          x = dma.copy a => shared;
          acc = mma.fill 0.0f;
          mma.row.col acc, x.chunkat(g, _), b;
          mma.store acc, o.chunkat(g, _);
        }""",
    "an array of accumulators": """
        frag acc[2][3] {5.0f};
        foreach {i, j} in [2, 3] {
          mma.fill acc[i][j], 0.0f;
          mma.row.col acc[i][j], a.chunkat(i, _), b.chunkat(_, j);
        }
        foreach {i, j} in [2, 3] mma.store acc[i][j], o.chunkat(i, j);""",
    "a shape that is needed before the product": """
        acc = mma.fill 0.0f;
        frag f32 [acc.span] twin {0.0f};
        apply {i, j} in acc.span acc.at(i, j) = 3.0f;
        mma.op acc, a, b;
        acc -= 3.0f;
        copy(twin, acc);
        mma.store twin, o;""",
    "a loaded accumulator": """
        start = mma.fill 0.0f;
        mma.store start, o;
        foreach k in 2 {
          acc = mma.load o;
          mma.row.col acc, a.chunkat(_, k), b.chunkat(k, _);
          mma.store acc, o;
        }""",
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_spellings_of_one_product(name):
    assert_close(run(SPELLINGS[name], A, B), PRODUCT)


def test_store_variants():
    start = "acc = mma.fill 0.0f; mma.op acc, a, b;"
    assert_close(
        run(f"{start} mma.store.transp acc, o;", A, B, shape=(N, M)), PRODUCT.T
    )
    assert_close(run(f"{start} mma.store acc, o;", A, B, shape=(5, N)), PRODUCT[:5])
    masked = run(
        f"{start} mma.store.mask acc, o, 3, 100; mma.store.mask acc, o, 9, 2;", A, B
    )
    expected = np.full((M, N), np.nan)
    expected[:3], expected[:9, :2] = PRODUCT[:3], PRODUCT[:9, :2]
    assert_close(masked, expected)


ROW_SCALES, OTHER_SCALES = random(M, 2), random(2, N)


@pytest.mark.parametrize(
    "step",
    [
        "mma.row.col.scale acc, x, y, c.chunkat(_, k), d.at(k, 0);",
        """foreach h in 2 mma.row.col acc, x.chunkat(_, h), y.chunkat(h, _);
           mma.scale acc, c.chunkat(_, k).span_as(1, 16), d.subspan(1, 1).at(k, 0);""",
    ],
    ids=["fused", "separate"],
)
def test_a_scale_applies_to_its_own_products(step):
    body = f"""
        acc = mma.fill.f32 1.0f;
        foreach k in 2 {{ x = a.chunkat(_, k); y = b.chunkat(k, _); {step} }}
        mma.store acc, o;"""
    halves = [A[:, k : k + 16].astype(np.float64) @ B[k : k + 16] for k in (0, 16)]
    scaled = (halves[k] * ROW_SCALES[:, k, None] * OTHER_SCALES[k, 0] for k in (0, 1))
    assert_close(run(body, A, B, ROW_SCALES, OTHER_SCALES), 1 + sum(scaled))


def test_f32_is_tf32_only_on_request():
    a, b = np.full((M, K), 1 + 2**-12, np.float32), np.ones((K, N), np.float32)
    body = "acc = mma.fill 0.0f; mma.op acc, a, b; mma.store acc, o;"
    assert set(run(body, a, b).ravel()) == {K * (1 + 2**-12)}
    assert set(run(body, a, b, tf32=True).ravel()) == {K}


@pytest.mark.parametrize(
    ("elem", "dtype", "result"),
    [("f16", np.float16, "f32"), ("s8", np.int8, "s32"), ("f64", np.float64, "f64")],
)
def test_an_untyped_accumulator_follows_its_operands(elem, dtype, result):
    body = "acc = mma.fill 0; mma.row.row acc, a, a; mma.store acc, o;"
    a = np.full((8, 64), 127 if elem == "s8" else 100.25, dtype)
    output = np.zeros(
        (8, 8), {"f32": np.float32, "s32": np.int32, "f64": np.float64}[result]
    )
    in_block(body, f"{elem} [8, 64] a", f"{result} [8, 8] o")(a, output)
    assert set(output.ravel()) == {64 * float(a[0, 0]) ** 2}


def test_chunks_of_symbolic_sizes_are_pinned_to_their_tile():
    kernel = kernel_of("""
        __co__ void k(global f32 [M, K] a, global f32 [K, N] b, global f32 [M, N] o) {
          parallel {m, n} by [M / 8, cdiv(N, 8)] : block {
            acc = mma.fill 0.0f;
            foreach k in K / 16 mma.row.col acc, a.chunkat(m, k), b.chunkat(k, n);
            mma.store acc, o.chunkat(m, n);
          }
        }""")
    output = poisoned(M, N)
    kernel(A, B, output)
    assert_close(output, PRODUCT)
    with pytest.raises(
        cotile.LaunchError, match="axis 1 of this tile has extent 6, not 8"
    ):
        kernel(A, B[:, :12], poisoned(M, 12))


def test_fragments_compute_a_softmax():
    body = """
        parallel by 1 : group-4 {
          scores = mma.fill.f32 0.0f;
          mma.op scores, a, b;
          frag f32 [16] top {1000.0f}, total {0.0f}, check;
          reduce_max(top, scores, 1);
          apply {i, j} in scores.span {
            scores.at(i, j) = __exp(scores.at(i, j) - top.at(i));
            total.at(i) += scores.at(i, j);
          }
          all_reduce_sum(total);
          reduce_sum(check, scores, 1);
          apply {i, j} in scores.span
            scores.at(i, j) *= 2 / (total.at(i) + check.at(i));
          mma.store scores, o;
        }"""
    weights = np.exp(PRODUCT)
    assert_close(run(body, A, B), weights / weights.sum(1, keepdims=True))


def sparse_matrix(rows, depth, dtype):
    """A 2:4 sparse matrix: dense, packed, and a nibble for each four elements."""
    positions = np.sort(random(rows, depth // 4, 4).argsort(-1)[..., :2], -1)
    packed = random(rows, depth // 2, dtype=dtype)
    dense = np.zeros((rows, depth // 4, 4))
    np.put_along_axis(dense, positions, packed.reshape(positions.shape), -1)
    return (
        dense.reshape(rows, depth),
        packed,
        positions[..., 0] | positions[..., 1] << 2,
    )


def as_words(nibbles, count, dtype):
    """`count` nibbles in each word, low ones first."""
    grouped = nibbles.reshape(len(nibbles), -1, count)
    return (grouped << 4 * np.arange(count)).sum(-1).astype(dtype)


def prepacked_v1(nibbles):
    halves = as_words(nibbles, 4, np.uint32)
    words = np.zeros((len(halves), halves.shape[1] // 2), np.uint32)
    for row, column in np.ndindex(words.shape):
        band, (pair, half) = row // 16 * 16, divmod(row % 16, 2)
        low, high = (halves[band + pair + eight, 2 * column + half] for eight in (0, 8))
        words[row, column] = low | high << 16
    return words


def prepacked_v2(words, position):
    flat, columns = np.zeros(words.size, np.uint32), words.shape[1]
    for row, column in np.ndindex(words.shape):
        flat[row // 16 * 16 * columns + position(row % 16, column)] = words[row, column]
    return flat.reshape(words.shape)


def fp8_position(row, column):
    return column // 2 * 32 + (row % 8 << 2 | column % 2 << 1 | row // 8)


LAYOUTS = {
    "bytes": ("f16", None, lambda n: as_words(n, 2, np.uint8)),
    "words": ("f16", None, lambda n: as_words(n, 8, np.uint32)),
    "half words": ("f16", None, lambda n: as_words(n, 4, np.uint32)),
    "v1": ("f16", "v1", prepacked_v1),
    "v2": (
        "f16",
        "v2",
        lambda n: prepacked_v2(prepacked_v1(n), lambda r, c: c * 16 + r),
    ),
    "fp8 v1": ("f8_e4m3", "v1", lambda n: as_words(n, 8, np.uint32)),
    "fp8 v2": (
        "f8_e4m3",
        "v2",
        lambda n: prepacked_v2(as_words(n, 8, np.uint32), fp8_position),
    ),
}
SPARSE = """
    __co__ void k(global T [64, 64] a, global META meta,
                  global T [8, 128] b, global f32 [64, 8] o) {
      parallel m by 2 : block {
        acc = mma.fill 0.0f;
        foreach k in 2 {
          staged = dma.copy meta.chunkat(m, k) => shared;
          e = mma.load staged;
          mma.row.row.sp acc, a.chunkat(m, k), b.chunkat(_, k), e;
        }
        mma.store acc, o.chunkat(m, _);
      }
    }
"""


@pytest.mark.parametrize("name", LAYOUTS)
def test_sparse_metadata_layouts(name):
    elem, prepack, pack = LAYOUTS[name]
    dtype = np.float16 if elem == "f16" else ml_dtypes.float8_e4m3fn
    dense, packed, nibbles = sparse_matrix(64, 128, dtype)
    meta, b, output = pack(nibbles), random(8, 128, dtype=dtype), poisoned(64, 8)
    defines = {"T": elem, "META": f"u{8 * meta.itemsize} {list(meta.shape)}"}
    kernel_of(SPARSE, defines=defines, prepack=prepack)(packed, meta, b, output)
    assert_close(output, dense @ b.astype(np.float64).T, 1e-4)


def test_the_host_says_which_prepack_layout_is_meant():
    defines = {"T": "f16", "META": "u32 [64, 4]"}
    hybrid = SPARSE + "void pack() { Policy::prepack_v2(bytes, words); }"
    by_host = cotile.lang.read_text(hybrid, options=cotile.lang.Options(defines))
    by_option = cotile.lang.read_text(
        SPARSE, options=cotile.lang.Options(defines, prepack="v2")
    )
    texts = [
        cotile.ir.to_text(p.kernels[0], locations=False) for p in (by_host, by_option)
    ]
    assert texts[0] == texts[1]
    (found,) = diagnostics_of(hybrid, defines=defines, prepack="v1")
    assert found.code == "sparse-layout"
    assert found.notes[0].message == "the host packs as v2 here"


@pytest.mark.filterwarnings("ignore::cotile.KernelWarning")
@pytest.mark.parametrize("columns", [1, 8])
def test_metadata_of_another_shape_is_read_from_its_origin(columns):
    dense, packed, nibbles = sparse_matrix(16, 32, np.float16)
    body = f"""
        acc = mma.fill 0.0f;
        e = mma.load meta.subspan(16, {columns});
        mma.op.row.row.sp acc, a, b, e;
        mma.store acc, o;"""
    b, output = random(8, 32, dtype=np.float16), poisoned(16, 8)
    params = "f16 [16, 16] a", "u8 [16, 4] meta", "f16 [8, 32] b", "f32 [16, 8] o"
    in_block(body, *params)(packed, as_words(nibbles, 2, np.uint8), b, output)
    assert_close(output, dense @ b.astype(np.float64).T, 1e-4)
