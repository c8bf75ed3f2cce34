"""The reference interpreter of the IR, which finds races and deadlocks as it runs."""

from .instructions import INSTRUCTIONS, Instruction, Lanes
from .ops.calls import Call, Caller
from .simulator import Simulator

__all__ = ["INSTRUCTIONS", "Call", "Caller", "Instruction", "Lanes", "Simulator"]
