"""Kernels that are given as the body of one launch, from `x` to `y`."""

from .emulation import check_against_sim, integers, unwritten


def kernel(body, launch="b by 1 : block", params=""):
    """`body` starts on line 3."""
    return f"""
    __co__ void k(global f32 [256] x, global f32 [256] y{params}) {{
      parallel {launch} {{ {body} }}
    }}"""


def check(body, target="sm_90a", *scalars, **parts):
    """Emulate the kernel beside the simulator, and give it."""
    arguments = integers(256), unwritten(256), *scalars
    return check_against_sim(kernel(body, **parts), target, *arguments)
