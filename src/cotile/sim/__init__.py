"""The reference interpreter of the IR, which finds races and deadlocks as it runs."""

from .ops.calls import Call, Caller
from .simulator import Simulator

__all__ = ["Call", "Caller", "Simulator"]
