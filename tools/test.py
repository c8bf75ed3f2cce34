"""Install what the checks need, then run the linters and the tests.

It needs only Python. Arguments are passed on to pytest.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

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
PYTEST = ("pytest", "-n", "2", "--dist", "loadgroup")


def run(*command: str | Path, **variables: str) -> bool:
    """Whether a command succeeds, with the environment's programs first on its PATH."""
    print("$", *command, flush=True)
    path = os.pathsep.join([str(PROGRAMS), os.environ.get("PATH", os.defpath)])
    environment = {**os.environ, "PATH": path, **variables}
    return not subprocess.run(command, cwd=ROOT, env=environment).returncode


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


def install_packages(packages: Sequence[str]) -> bool:
    """Only root installs them: this script never asks for more rights than it has."""
    if not shutil.which("apt-get") or os.geteuid() != 0:
        return False
    run("apt-get", "update", "-qq")
    install = ("apt-get", "install", "-qq", "--yes", "--no-install-recommends")
    return run(*install, *packages, DEBIAN_FRONTEND="noninteractive")


def prepare_environment() -> bool:
    requirements = (ROOT / "pyproject.toml").read_bytes()
    if INSTALLED.is_file() and INSTALLED.read_bytes() == requirements:
        return True
    if not run(sys.executable, "-m", "venv", ENVIRONMENT):
        print("Python's venv module is needed. On Debian, install python3-venv.")
        return False
    if not run(PROGRAMS / "python", "-m", "pip", "install", "-q", "-e", ".[test]"):
        return False
    INSTALLED.write_bytes(requirements)
    return True


def main(pytest_arguments: Sequence[str]) -> int:
    missing = [package for package in wanted_packages() if not is_installed(package)]
    if missing and install_packages(missing):
        missing = []
    if not prepare_environment():
        return 1
    checks = (*LINTERS, (*PYTEST, *pytest_arguments))
    failed = [" ".join(check) for check in checks if not run(*check)]
    if missing:
        print("Some tests need these Debian packages, or your system's equivalents:")
        print("    sudo apt-get install", *missing)
    for check in failed:
        print(f"FAILED: {check}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
