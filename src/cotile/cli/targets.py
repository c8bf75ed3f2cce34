"""`cotile targets`: what there is to compile for."""

from __future__ import annotations

import argparse
import json

from ..arch import CPUS, host_cpu, runnable_cpus
from ..runtime import TARGETS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="one JSON object a line")


def _cpu_status(name: str) -> str:
    if CPUS[name] not in runnable_cpus():
        return "compile only"
    return "default" if CPUS[name] == host_cpu() else "runs here"


def execute(args: argparse.Namespace) -> int:
    rows = [
        ("target", name, "ready", target.summary) for name, target in TARGETS.items()
    ]
    rows += [
        ("cpu", name, _cpu_status(name), f"{cpu.machine}, {8 * cpu.vector_bytes} bits")
        for name, cpu in CPUS.items()
    ]
    for kind, name, status, summary in rows:
        if args.json:
            fields = {"kind": kind, "name": name, "status": status, "summary": summary}
            print(json.dumps(fields))
        else:
            print(f"--{kind:7}{name:9}{status:14}{summary}")
    return 0
