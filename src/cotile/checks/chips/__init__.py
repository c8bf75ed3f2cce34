"""The limits of one GPU: errors for what it cannot do, warnings for what is slow."""

from __future__ import annotations

from ...arch.limits import Limits
from ..survey import Survey
from .copies import check_copy
from .memory import check_private, check_shared
from .products import check_product
from .registers import check_registers
from .threads import check_threads

__all__ = ["check_chip"]


def check_chip(survey: Survey, chip: Limits) -> None:
    for launch in survey.launches:
        check_threads(survey, chip, launch)
        check_registers(survey, chip, launch)
        check_shared(survey, chip, launch)
        for op in survey.nesting(launch).places:
            if op.name == "alloc":
                check_private(survey, chip, op)
            elif op.name == "copy":
                check_copy(survey, chip, op)
            elif op.name == "mma":
                check_product(survey, chip, op, survey.nesting(launch))
