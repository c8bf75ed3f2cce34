"""Small `.co` kernels that the tests of the runtime and the commands share."""

from functools import cache

import cotile

ADD = """\
__co__ void add(global f32 [M, N] a, global f32 [M, N] b, global f32 [M, N] c) {
  parallel i by M : block {
    foreach j in [N] c.at(i, j) = a.at(i, j) + b.at(i, j);
  }
}
"""

SCALE = """\
#ifndef FACTOR
#define FACTOR 2
#endif
__co__ void scale(global f32 [N] x, global f32 [N] y) {
  parallel i by N : block y.at(i) = x.at(i) * FACTOR;
}
"""

# The element type is the macro T.
DUPLICATE = """\
__co__ auto duplicate(global T [M, N] x) {
  global T [M, N] y;
  parallel i by M : block {
    foreach j in [N] y.at(i, j) = x.at(i, j);
  }
  return y;
}
"""

# Each block adds 1 to its own counter, and fails where it finds a negative one.
VISIT = """\
__co__ void visit(global s32 [N] counts) {
  parallel i by N : block {
    assert(counts.at(i) >= 0, "a negative count");
    counts.at(i) = counts.at(i) + 1;
  }
}
"""


@cache
def kernel_of(text, **defines):
    """The only kernel of a source."""
    (kernel,) = cotile.compile(text, defines=defines)
    return kernel
