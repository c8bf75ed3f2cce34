"""Compare `sim` with `cpu` on seeded programs, and list the seeds that fail.

    python tests/sim/differential.py FIRST COUNT [--show]

The programs take turns on this machine's instruction sets.
"""

import argparse
import faulthandler
import gc
import sys
import traceback
import warnings
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.generator import Program, compare_with_cpu

from cotile.ir import to_text

_SECONDS_EACH = 300


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("--show", action="store_true", help="print each kernel's IR")
    args, failed = parser.parse_args(), 0
    warnings.simplefilter("error")
    faulthandler.enable()
    gc.set_threshold(100_000)
    for seed in range(args.first, args.first + args.count):
        # A crash or a hang leaves its seed as the last line.
        print(f"seed {seed}", end="\r", flush=True)
        faulthandler.dump_traceback_later(_SECONDS_EACH, exit=True)
        try:
            program = Program(seed)
            if args.show:
                print(to_text(program.kernel))
            problems = compare_with_cpu(program)
        except Exception:
            problems = [traceback.format_exc(limit=-2)]
        if problems:
            failed += 1
            print(f"seed {seed}:", *problems, flush=True)
    print(f"{args.count - failed} of {args.count} programs agree")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
