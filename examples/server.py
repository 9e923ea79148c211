"""Serves several streams at once from one model with state, with a clone for each stream."""

from concurrent.futures import ThreadPoolExecutor

import numpy

import relight

shared = relight.load("models/low_pass.pt", threads=1, time_limit=10, memory_limit=64 << 20)
for length in (256, 512):
    shared.warm_up("forward", numpy.zeros(length, dtype=numpy.float32))


def serve(level: float) -> str:
    stream = shared.clone()
    try:
        for length in (300, 400, 500):
            _, peak = stream(numpy.full(length, level, dtype=numpy.float32))
    except relight.Error as error:
        return f"failed: {error}"
    return f"peak {peak:.2f}, interpreted calls {stream.statistics()['interpreted_calls']}"


with ThreadPoolExecutor(max_workers=4) as pool:
    print(*pool.map(serve, [1.0, 2.0, 3.0]), sep="\n")
