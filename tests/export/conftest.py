from pathlib import Path

import pytest

import cotile

KERNELS = Path(__file__).with_name("kernels.co")


@pytest.fixture(scope="session")
def awkward(tmp_path_factory):
    """The folder of kernels.co's export, whose own C has no warnings."""
    folder = tmp_path_factory.mktemp("awkward")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CFLAGS", "-Wall -Wextra -Werror")
        cotile.export(KERNELS, folder, name="odd")
    return folder
