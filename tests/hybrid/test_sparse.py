"""What the host packs in each metadata layout is what a sparse `mma` reads."""

import pytest
from support.hosts import PROGRAMS, run_file

pytestmark = pytest.mark.usefixtures("quick_cxx")

SPARSE = PROGRAMS / "sparse.co"


def defines(value, word, depth, layout):
    return (
        f"-DVALUE={value}",
        f"-DWORD={word}",
        f"-DDEPTH={depth}",
        f"-DLAYOUT={layout}",
    )


@pytest.mark.parametrize(
    "case",
    [
        ("bf16", "u32", 16, 0),
        ("f16", "u32", 32, 1),
        ("f16", "u32", 32, 2),
        ("f8_e4m3", "u32", 32, 3),
    ],
    ids=["plain", "v1", "v2", "v2 fp8"],
)
def test_layouts(case):
    outcome = run_file(SPARSE, options=defines(*case))
    assert outcome == (0, f"{63 * 64 + 127} zeros\n", "")


def test_a_dense_matrix_is_refused():
    outcome = run_file(SPARSE, "dense", options=defines("f16", "u32", 32, 1))
    assert outcome.status == 1 and "the matrix is not 2:4 sparse" in outcome.err
