"""From sequential tile IR to low IR functions."""

from .kernel import lower_tiles
from .outline import outline_tasks

__all__ = ["lower_tiles", "outline_tasks"]
