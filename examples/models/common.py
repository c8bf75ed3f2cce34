"""What the model examples share: their files, their options and their timing."""

from __future__ import annotations

import argparse
import statistics
import time
from collections.abc import Callable, Mapping
from pathlib import Path

import cotile


def parser_for(description: str | None, model: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--model", default=model, help="a Hugging Face name, or a folder"
    )
    parser.add_argument("--threads", type=positive, default=cotile.get_num_threads())
    parser.add_argument("--rounds", type=positive, default=5, help="of timing")
    parser.add_argument("--alone", action="store_true", help="do not run PyTorch")
    return parser


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is less than 1")
    return int(text)


def model_file(model: str, name: str) -> Path:
    if Path(model).is_dir():
        if not (Path(model) / name).is_file():
            raise SystemExit(f"error: {model} has no {name}")
        return Path(model) / name
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(model, name))
    except (OSError, ValueError) as error:
        raise SystemExit(f"error: cannot get {name} of {model}: {error}") from None


def report_speed(
    contenders: Mapping[str, Callable[[], object]], rounds: int, count: int, unit: str
) -> None:
    """Let the contenders take turns. Each call handles `count` of `unit`."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, run in contenders.items():
            time.sleep(0.1)  # The last contender's threads stop spinning.
            for _ in range(3):
                start = time.perf_counter()
                run()
                times[name].append(time.perf_counter() - start)
    for name, seconds in times.items():
        print(f"{name}: {count / statistics.median(seconds):.1f} {unit} a second")
