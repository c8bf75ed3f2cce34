import pytest


def pytest_collection_modifyitems(items):
    """Many of these kernels are slow on purpose, and say so."""
    for item in items:
        if item.path.parent.name == "nvidia":
            item.add_marker(pytest.mark.filterwarnings("ignore::cotile.KernelWarning"))
