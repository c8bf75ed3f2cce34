"""Race and deadlock detection for anything that executes threads.

Nothing here knows the IR. An executor tells an `Order` how its threads synchronise,
shows each access to a `Shadow`, and keeps its events in `Phases` and its barriers in
`Barriers`. A finding is raised as `SimulationError`.
"""

from .barriers import Barriers
from .order import Clock, Completion, Order
from .phases import Phases
from .reports import Kind, Site, Waiter, deadlock
from .shadow import Shadow

__all__ = [
    "Barriers",
    "Clock",
    "Completion",
    "Kind",
    "Order",
    "Phases",
    "Shadow",
    "Site",
    "Waiter",
    "deadlock",
]
