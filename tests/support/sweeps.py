"""Parts of a cross product. `COTILE_FULL_SWEEP=1` runs all of it."""

import os
from itertools import product

FULL = bool(os.environ.get("COTILE_FULL_SWEEP"))


def rotation(*axes):
    """Every combination of the other axes, with the last one's values in turn.

    Where two other axes are at least as long as the last, any two values meet.
    """
    return [
        tuple(value for _, value in case)
        for case in product(*map(enumerate, axes))
        if FULL or sum(n for n, _ in case[:-1]) % len(axes[-1]) == case[-1][0]
    ]
