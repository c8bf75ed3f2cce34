"""Views and copies, against NumPy."""

import warnings

import numpy as np
import pytest
from support.programs import kernel_of
from support.tensors import guards_intact, poisoned

import cotile


def numbered(*shape):
    return np.arange(1, np.prod(shape) + 1, dtype=np.int32).reshape(shape)


A = numbered(6, 10)
PADDED = np.pad(A, ((0, 6), (0, 10)))


def interleaved():
    result = np.full((1 + 3 + 2, 0 + 3 + 1), -1, np.int32)
    result[1:4:2, :3] = A[:2, :3]
    return result


COPIES = {
    "dma.copy a.chunkat(i(1), j(3))": A[3:6, 6:8],
    "dma.copy a.chunkat(_, j(-1))": A[:, 8:],
    "dma.copy a.chunkat(_, i(1) # j(2))": A[:, 7:8],
    "dma.copy a.chunk(3, 2).at(2, 1)": A[4:, 5:],
    "dma.copy a.subspan(2, 3)": A[:2, :3],
    "dma.copy a.subspan({2, 3}).at(1, 2)": A[2:4, 6:9],
    "dma.copy a.subspan(4, 4).at(1, 2)": PADDED[4:8, 8:12],
    "dma.copy a.subspan(2, _).step(3, 1).at(1, 0)": A[3:5],
    "dma.copy a.modspan(4, 4)": A[4:, 8:],
    "dma.copy a.modspan(4, 4).at(0, 1)": A[:2, 4:6],
    "dma.copy a.view(2, 3).from(1, 2)": A[1:3, 2:5],
    "dma.copy a.view(2, 3).from(-1, -1)": np.pad(A, 1)[:2, :3],
    "dma.copy a.view(2, 3 : 20, 2).from(1, 1)": A[2:6:2, 2:8:2],
    "dma.copy a.view(2, 3).from(1, 1).view(3, 3).from(0, 1)": np.pad(
        A[1:3, 2:4], (0, 1)
    ),
    "dma.copy a.every(_, 3)": A[:, ::3],
    "dma.copy a.view(4, 12).from(3, 1).every(2, 4)": PADDED[3:7:2, 1:13:4],
    "dma.copy a.span_as(4, 15).subspan(2, 5).at(1, 1)": A.reshape(4, 15)[2:, 5:10],
    "dma.copy a.subspan(2, 6).at(1, 0).span_as([3, 4])": A[2:4, :6].reshape(3, 4),
    "dma.copy a.span_as(2, 3, 10).subspan(2, 1, _).at(0, 2, 0).sqz()": A[2::3],
    "dma.transp<1, 0> a.subspan(2, 3).at(1, 1)": A[2:4, 3:6].T,
    "dma.pad<{1, 2}, {0, 1}, {0, 0}, 7> a": np.pad(
        A, ((1, 0), (2, 1)), constant_values=7
    ),
    "dma.pad<{1, 0}, {2, 1}, {1, 0}, -1> a.subspan(2, 3)": interleaved(),
    "tma.load.swiz<64> a.subspan(8, 16)": PADDED[:8, :16],
}


@pytest.mark.parametrize("dims", ["6, 10", "M, N"])
@pytest.mark.parametrize("copy", COPIES)
def test_a_view_shows_these_elements(copy, dims):
    kernel = kernel_of(f"""
        __co__ void k(global s32 [{dims}] a, global s32 [R, C] o,
                      global s32 [2] shape) {{
          parallel by 1 : block with {{i, j}} in [2, 5] {{
            tile = {copy} => shared;
            dma.copy tile => o;
            shape.at(0) = tile.span(0);
            shape.at(1) = tile.span(1);
          }}
        }}""")
    expected, shape = COPIES[copy], np.zeros(2, np.int32)
    output = poisoned(*expected.shape, dtype=np.int32)
    kernel(A, output, shape)
    assert tuple(shape) == expected.shape
    np.testing.assert_array_equal(output, expected)


def test_ragged_tiles_read_zeros_and_drop_stores():
    kernel = kernel_of("""
        __co__ void k(global s32 [M, N] a, global s32 [M, N] o, global s32 [1] total) {
          parallel {m, n} by cdiv(a.span, {4, 3}) : block {
            tile = dma.copy a.subspan(4, 3).at(m, n) => shared;
            foreach ij in tile.span __atomic_add(total.at(0), tile.data.at(ij)++);
            dma.copy tile => o.subspan(4, 3).at(m, n);
          }
        }""")
    for a in (A, A.T, A[::-1, ::3], A[:0]):
        output, total = poisoned(*a.shape, dtype=np.int32), np.zeros(1, np.int32)
        kernel(a, output, total)
        np.testing.assert_array_equal(output, a + 1)
        assert total[0] == a.sum()
        assert guards_intact(output)


def test_a_smaller_source_zero_fills_and_a_cut_destination_crops():
    kernel = kernel_of("""
        __co__ void k(s32 [6, 10] a, int rows, s32 [4, 4] filled, s32 [4, 4] cropped) {
          parallel by 1 : block {
            shared s32 [4, 4] tile {-1};
            dma.copy a.view(rows, 3).from(1, 1) => tile;
            dma.copy tile => filled;
            dma.copy a.subspan(4, 4) => cropped.view(rows, 4).from(0, 0);
          }
        }""")
    for rows in (-3, 0, 2, 4):
        filled, cropped = np.full((2, 4, 4), 9, np.int32)
        kernel(A, rows, filled, cropped)
        kept = max(rows, 0)
        np.testing.assert_array_equal(
            filled, np.pad(A[1 : 1 + kept, 1:4], ((0, 4 - kept), (0, 1)))
        )
        np.testing.assert_array_equal(
            cropped, np.r_[A[:kept, :4], np.full((4 - kept, 4), 9)]
        )
    with pytest.raises(
        cotile.LaunchError, match="source has extent 5, and of the destination 4"
    ):
        kernel(A, 5, filled, cropped)


def codes_warned_by(call):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        call()
    return [(w.message.args[0].code, w.message.args[0].message) for w in caught]


def test_chunks_round_down_and_warn_once_at_launch():
    kernel = kernel_of("""
        __co__ void k(s32 [N] a, s32 [N] o) {
          parallel b by 4 : block {
            tile = dma.copy a.chunkat(b) => local;
            dma.copy tile => o.subspan(tile.span).at(b);
          }
        }""")
    assert codes_warned_by(lambda: kernel(numbered(8), numbered(8))) == []
    output = np.zeros(10, np.int32)
    assert codes_warned_by(lambda: kernel(numbered(10), output)) == [
        ("chunk-remainder", "4 chunks of 2 leave 2 of the 10 elements of axis 0 out")
    ]
    assert output.tolist() == [1, 2, 3, 4, 5, 6, 7, 8, 0, 0]
    assert codes_warned_by(lambda: kernel(numbered(10), output)) == []


def test_a_chunk_that_is_smaller_than_its_tile_warns():
    kernel = kernel_of("""
        __co__ void k(global s32 [N] a, global s32 [2, 4] o) {
          parallel b by cdiv(N, 4) : block {
            shared s32 [4] tile;
            tma.copy a.chunkat(b) => tile;
            tma.copy tile.span_as(1, 4) => o.subspan(1, 4).at(b, 0);
          }
        }""")
    output = np.ones((2, 4), np.int32)
    assert codes_warned_by(lambda: kernel(numbered(0), output)) == []
    assert [
        code for code, _ in codes_warned_by(lambda: kernel(numbered(6), output))
    ] == ["chunk-smaller"]
    assert output.tolist() == [[1, 2, 3, 0], [4, 5, 6, 0]]


def test_a_dynamic_reshape_takes_a_prefix_or_fails():
    kernel = kernel_of("__co__ auto k(s32 [M, N] a) { return a.span_as(2, 4); }")
    np.testing.assert_array_equal(kernel(numbered(4, 2)), numbered(2, 4))
    assert codes_warned_by(lambda: kernel(A))[0][0] == "span-remainder"
    np.testing.assert_array_equal(kernel(A), numbered(2, 4))
    with pytest.raises(cotile.LaunchError, match="6 elements cannot take a shape of 8"):
        kernel(numbered(2, 3))


def test_an_array_index_is_checked():
    kernel = kernel_of("""
        __co__ int k(int i) {
          s32 [2] buffers[2][3] {1};
          buffers[1][2].at(1) = 7;
          return buffers[1][i].at(1);
        }""")
    assert [kernel(0), kernel(2)] == [1, 7]
    with pytest.raises(cotile.LaunchError, match="index 3 is outside the 3 buffers"):
        kernel(3)


def test_arithmetic_on_whole_tensors():
    kernel = kernel_of("""
        __co__ void k(s32 [M, N] a, s32 [N] row, s32 [M, N] o) {
          a += row;
          a *= 2;
          __lib_max(o, a, o, M * N - 1);
        }""")
    a, output = A.copy(), np.full_like(A, 50)
    kernel(a, numbered(10), output)
    np.testing.assert_array_equal(a, (A + numbered(10)) * 2)
    assert output.ravel().tolist() == [*np.maximum(a, 50).ravel()[:-1], 50]
