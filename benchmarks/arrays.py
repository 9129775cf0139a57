"""Times ten array operations in one library: `python arrays.py dpnp`, `cupy` or `numpy`.

Each line has an operation, the milliseconds of its first call, and the median of the later calls. A call ends when
the device has finished. A second argument sets the number of elements, which must be a square.
"""

import importlib
import math
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy

Operation = Callable[[Any, Any, Any], Any]

OPERATIONS: dict[str, Operation] = {
    "a + b": lambda np, a, b: a + b,
    "sin(a)": lambda np, a, b: np.sin(a),
    "where(a > b, a, b)": lambda np, a, b: np.where(a > b, a, b),
    "a.T.copy()": lambda np, a, b: a.T.copy(order="C"),
    "a.sum()": lambda np, a, b: a.sum(),
    "a.max(axis=1)": lambda np, a, b: a.max(axis=1),
    "a.std()": lambda np, a, b: a.std(),
    "a.cumsum()": lambda np, a, b: a.cumsum(),
    "a[a > b]": lambda np, a, b: a[a > b],
    "sort(a.ravel())": lambda np, a, b: np.sort(a.ravel()),
}


def wait(np: Any, array: Any) -> None:
    if np.__name__ == "dpnp":
        array.sycl_queue.wait()
    elif np.__name__ == "cupy":
        np.cuda.Device().synchronize()


def timed(np: Any, operation: Operation, a: Any, b: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    result = operation(np, a, b)
    wait(np, a)
    return (time.perf_counter() - start) * 1e3, result


def is_right(found: Any, expected: Any) -> bool:
    """Compares a sample of the elements. Its stride is prime, so that it meets every column."""
    sample = slice(None, None, 1 if expected.size < 1 << 16 else 61)
    if found.shape != expected.shape:
        return False
    return bool(numpy.allclose(found.ravel()[sample], expected.ravel()[sample], rtol=1e-3, atol=1e-6))


def main() -> None:
    np = importlib.import_module(sys.argv[1])
    side = math.isqrt(int(sys.argv[2]) if len(sys.argv) > 2 else 1 << 26)
    host = numpy.random.default_rng(1).random((2, side, side), dtype=numpy.float32)
    a, b = np.asarray(host[0]), np.asarray(host[1])
    precise = host.astype(numpy.float64)
    wait(np, a)
    for name, operation in OPERATIONS.items():
        first, result = timed(np, operation, a, b)
        later = statistics.median(timed(np, operation, a, b)[0] for _ in range(3 if np is numpy else 21))
        if np is not numpy and not is_right(np.asnumpy(result), operation(numpy, *precise)):
            sys.exit(f"{name} is wrong")
        print(f"{name:20} {first:10.1f} {later:10.3f}", flush=True)


if __name__ == "__main__":
    main()
