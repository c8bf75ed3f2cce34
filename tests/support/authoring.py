"""Running a builder's kernel with no GPU."""

import cotile


def compiled(definition, target):
    """The callable kernel, emulated if `target` is a GPU."""
    (kernel,) = cotile.compile(definition, target, emulate=target not in ("cpu", "sim"))
    return kernel
