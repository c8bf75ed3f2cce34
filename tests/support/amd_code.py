"""Device functions for AMD chips, and the code that is made of them."""

import re

from cotile.arch import AMD_GPUS
from cotile.backends.amd.codegen import finish_devices
from cotile.ir import PTR, IRBuilder


def device(name="k", **attrs):
    """A builder of a device function, and its first parameter: a pointer to bytes."""
    b = IRBuilder(name)
    b.kernel.attrs.update(exported=True, **attrs)
    return b, b.param("p", PTR)


def finished(b, chip):
    return finish_devices([b.kernel], AMD_GPUS[chip])


def instructions(b, chip):
    """The lines of the function's assembly, without labels and directives."""
    return re.findall(r"^\t([a-z].*?)\s*$", finished(b, chip).asm(), re.MULTILINE)


def matching(lines, pattern):
    return [line for line in lines if re.match(pattern, line)]
