import pytest

import cotile


@pytest.fixture(params=["cpu", "sim", "sm_80", "gfx942"])
def target(request):
    return request.param


@pytest.fixture
def run(target):
    """Compiles a builder's kernel for each kind of target, and gives the callable."""

    def compile(b):
        (kernel,) = cotile.compile(
            b.kernel, target, emulate=target not in ("cpu", "sim")
        )
        return kernel

    return compile
