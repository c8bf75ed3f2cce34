"""Install what the checks need, then run the linters and the tests."""

from __future__ import annotations

import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = ROOT / ".venv"
CHECKS = (
    ("pip", "install", "--quiet", "--editable", ".[test]"),
    ("ruff", "format", "--check", "."),
    ("ruff", "check", "."),
    ("mypy",),
    ("pytest", "-n", "2", "--dist", "loadgroup"),
)


def main() -> int:
    venv.create(ENVIRONMENT, with_pip=True)
    for tool, *arguments in CHECKS:
        command = [ENVIRONMENT / "bin" / tool, *arguments]
        if subprocess.run(command, cwd=ROOT, check=False).returncode:
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
