"""The declarations of the ops of any target. Importing registers them."""

from . import amd, control, lanes, low, printed, scalar, sync, tile
from .control import LEVELS
from .scalar import MATH_FUNCTIONS
from .sync import SCOPES
from .tile import ATOMICS, VIEWS

__all__ = [
    "ATOMICS",
    "LEVELS",
    "MATH_FUNCTIONS",
    "SCOPES",
    "VIEWS",
    "amd",
    "control",
    "lanes",
    "low",
    "printed",
    "scalar",
    "sync",
    "tile",
]
