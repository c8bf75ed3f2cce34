"""Install what the checks need, then run the tests beside the linters.

It needs only Python. Arguments are passed on to pytest.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, TypeVar

T = TypeVar("T")

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / "bin"
# A copy of the requirements that the environment was last brought up to.
INSTALLED = ENVIRONMENT / "installed.toml"

LINTERS = (
    ("ruff", "format", "--check", "."),
    ("ruff", "check", "."),
    ("mypy",),
    ("lint-imports",),
)
# tests/conftest.py makes the groups and orders them.
PYTEST = ("pytest", "-n", "2", "--dist", "loadgroup", "--no-loadscope-reorder")
# Most modules of the requirements are never imported, so none is compiled ahead.
PIP_INSTALL = ("-m", "pip", "install", "-q", "--no-compile")


def run(*command: str | Path, log: IO[str] | None = None, **variables: str) -> bool:
    """Whether a command succeeds, with the environment's programs first on its PATH."""
    print("$", *command, file=log, flush=True)
    path = os.pathsep.join([str(PROGRAMS), os.environ.get("PATH", os.defpath)])
    environment = {**os.environ, "PATH": path, **variables}
    # Without stored bytecode, each process that a test starts would compile anew.
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    done = subprocess.run(command, cwd=ROOT, env=environment, stdout=log, stderr=log)
    return not done.returncode


@contextmanager
def meanwhile(job: Callable[[IO[str]], T]) -> Iterator[Future[T]]:
    """Run `job` beside the block. What it writes to its log is shown after both."""
    with TemporaryFile("a+", errors="replace") as log:
        with ThreadPoolExecutor() as pool:
            yield pool.submit(job, log)
        log.seek(0)
        print(log.read(), end="", flush=True)


def wanted_packages() -> list[str]:
    """The Debian packages in every apt-packages.txt, where `#` starts a comment."""
    lists = (ROOT / "tests").rglob("apt-packages.txt")
    lines = [line for file in lists for line in file.read_text().splitlines()]
    return sorted({name for line in lines for name in line.partition("#")[0].split()})


def is_installed(package: str) -> bool:
    if not shutil.which("dpkg-query"):
        return False
    query = ["dpkg-query", "--show", "--showformat=${db:Status-Status}\n", package]
    answer = subprocess.run(query, capture_output=True, text=True)
    return "installed" in answer.stdout.split()


def install_packages(log: IO[str]) -> list[str]:
    """The packages that stay missing. This script never asks for root's rights."""
    missing = [package for package in wanted_packages() if not is_installed(package)]
    if not missing or not shutil.which("apt-get") or os.geteuid() != 0:
        return missing
    run("apt-get", "update", "-qq", log=log)
    install = ("apt-get", "install", "-qq", "--yes", "--no-install-recommends")
    is_done = run(*install, *missing, log=log, DEBIAN_FRONTEND="noninteractive")
    return [] if is_done else missing


def prepare_environment() -> bool:
    requirements = (ROOT / "pyproject.toml").read_bytes()
    if INSTALLED.is_file() and INSTALLED.read_bytes() == requirements:
        return True
    if not run(sys.executable, "-m", "venv", ENVIRONMENT):
        print("Python's venv module is needed. On Debian, install python3-venv.")
        return False
    if not run(PROGRAMS / "python", *PIP_INSTALL, "-e", ".[test]"):
        return False
    INSTALLED.write_bytes(requirements)
    return True


def failing_linters(log: IO[str]) -> list[str]:
    return [" ".join(linter) for linter in LINTERS if not run(*linter, log=log)]


def main(pytest_arguments: Sequence[str]) -> int:
    with meanwhile(install_packages) as installation:
        is_ready = prepare_environment()
    if not is_ready:
        return 1
    tests = (*PYTEST, *pytest_arguments)
    with meanwhile(failing_linters) as linting:
        failed = [] if run(*tests) else [" ".join(tests)]
    failed += linting.result()
    if missing := installation.result():
        print("Some tests need these Debian packages, or your system's equivalents:")
        print("    sudo apt-get install", *missing)
    for check in failed:
        print(f"FAILED: {check}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
