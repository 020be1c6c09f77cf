"""Timing helpers for the peer libraries: PyTorch, CuPy and JAX."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import torch

SLOW_CALL_SECONDS = 0.05
BATCH_MS = 20


def measure_microseconds(
    call: Callable[[], Any], synchronize: Callable[[Any], Any], batch_ms: float = BATCH_MS
) -> float:
    """Returns the median time per call in microseconds over five batches, or one timing of a slow call."""

    def time_batch(call_count: int) -> float:
        start = time.perf_counter()
        for _ in range(call_count - 1):
            call()
        synchronize(call())
        return (time.perf_counter() - start) / call_count

    # The first call may load kernels.
    if time_batch(1) > SLOW_CALL_SECONDS and (seconds := time_batch(1)) > SLOW_CALL_SECONDS:
        return seconds * 1e6
    call_count = max(1, min(2000, int(batch_ms / 1000 / time_batch(4))))
    return statistics.median(time_batch(call_count) for _ in range(5)) * 1e6


def synchronize_cuda(_: Any) -> None:
    torch.cuda.synchronize()
