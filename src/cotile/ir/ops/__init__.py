"""The declarations of the target-independent ops. Importing registers them."""

from . import control, low, scalar, sync, tile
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
    "control",
    "low",
    "scalar",
    "sync",
    "tile",
]
