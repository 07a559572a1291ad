"""Times a tuned path beside its baseline."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import psutil
import torch


@dataclass
class Comparison:
    """Two ways to do the same work.

    Attributes:
        agree: takes the tuned and the baseline result.
        details: further figures to print with the row.
        pause: the seconds before each turn, for sides whose idle threads spin and slow the other.
    """

    tuned: Callable[[], Any]
    baseline: Callable[[], Any]
    agree: Callable[[Any, Any], bool]
    details: dict[str, Any] = field(default_factory=dict)
    pause: float = 0.0


def measure(comparison: Comparison, device: str, seconds: float = 3.0) -> dict[str, Any]:
    """Run the two sides in turn for about `seconds`, and compare their best times."""
    tuned_result, tuned_memory = _with_peak_memory(comparison.tuned, device)
    baseline_result, baseline_memory = _with_peak_memory(comparison.baseline, device)
    tuned, baseline = [], []
    while len(tuned) < 2 or sum(tuned) + sum(baseline) < seconds:
        for work, times in (comparison.tuned, tuned), (comparison.baseline, baseline):
            time.sleep(comparison.pause)
            times.append(_seconds(work, device))
    return {
        "speedup": min(baseline) / min(tuned),
        "agree": bool(comparison.agree(tuned_result, baseline_result)),
        "seconds": min(tuned),
        "baseline_seconds": min(baseline),
        "peak_mb": tuned_memory / 1e6,
        "baseline_peak_mb": baseline_memory / 1e6,
        **comparison.details,
    }


def _seconds(work: Callable[[], Any], device: str) -> float:
    start = time.perf_counter()
    work()
    if device != "cpu":
        torch.cuda.synchronize(device)
    return time.perf_counter() - start


def _with_peak_memory(work: Callable[[], Any], device: str) -> tuple[Any, int]:
    """The work's result, and the most bytes that it and its child processes added."""
    if device != "cpu":
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        return work(), torch.cuda.max_memory_allocated(device) - before

    samples, done = [_resident_bytes()], threading.Event()

    def sample() -> None:
        while not done.wait(0.002):
            samples.append(_resident_bytes())

    sampler = threading.Thread(target=sample, daemon=True)
    sampler.start()
    try:
        result = work()
    finally:
        done.set()
        sampler.join()
    return result, max(samples) - samples[0]


def _resident_bytes() -> int:
    process = psutil.Process()
    try:
        return sum(member.memory_info().rss for member in [process, *process.children()])
    except psutil.NoSuchProcess:  # a child ended between the two calls
        return 0
