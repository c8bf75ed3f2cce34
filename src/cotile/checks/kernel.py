"""The checks, in order."""

from __future__ import annotations

from ..arch.limits import limits_of
from ..diagnostics import Diagnostic
from ..ir import KernelDef
from .barriers import check_barriers
from .buffers import check_buffers
from .chips import check_chip
from .events import check_events
from .futures import check_futures
from .levels import check_launch_bounds
from .ranges import check_demands, check_tiles
from .survey import Survey


def check_kernel(kernel: KernelDef, target: str | None = None) -> list[Diagnostic]:
    """The errors and warnings of a kernel that verifies, in the order of its lines.

    An error is certain to matter whenever its op runs. A GPU as `target` adds that
    chip's limits to the language's rules.
    """
    survey = Survey(kernel)
    check_demands(survey)
    check_tiles(survey)
    check_buffers(survey)
    check_futures(survey)
    check_events(survey)
    check_barriers(survey)
    check_launch_bounds(survey)
    if (limits := limits_of(target)) is not None:
        check_chip(survey, limits)
    return survey.findings()
