"""A product is computed only where it is read, and everywhere that it is."""

import numpy as np
import pytest
from support.emulation import assert_agree, integers

import cotile
from cotile.backends.cpu.matmul import prepare_products
from cotile.backends.cpu.threads import sequentialise
from cotile.runtime import Source

SOURCE = """
__co__ void corner(f32 [8, 40] a, f32 [40, 24] b, s64 count, f32 [8, 24] c) {
  parallel by 1 : block {
    rows = min(count, 8);
    acc = mma.fill.f32 0.0f;
    mma.op.row.col acc, a, b;
    apply {i, j} in [rows, 20] c.at(i, j) += READ;
    AFTER
  }
}
"""


@pytest.mark.parametrize(
    ("read", "after", "is_cropped"),
    [
        ("acc.at(i, j)", "", True),
        ("acc.at(i, j) + acc.at(7, j)", "", False),
        ("acc.at(i, j)", "c.at(0, 0) = acc.at(7, 23);", False),
    ],
)
def test_an_apply_reads_a_corner(read, after, is_cropped):
    source = SOURCE.replace("READ", read).replace("AFTER", after)
    kernel, oracle = (cotile.compile(source, t).corner for t in ("cpu", "sim"))
    for rows in (0, 1, 5, 8):
        arguments = integers(8, 40), integers(40, 24), rows, np.ones((8, 24), "f")
        assert_agree(kernel, oracle, arguments)
    (tiles,) = Source("corner.co", source, "cpu", {}).read().kernels
    ops = prepare_products(sequentialise(tiles)).body.walk()
    (product,) = (op for op in ops if op.name == "cpu.mma")
    assert bool(product.args("needed")) == is_cropped
