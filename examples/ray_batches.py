"""Batch inference with Ray Data (`pip install 'ray[data]'`), on a Ray of its own on this machine.

The module is pickled to each worker with its weights, so a cluster's nodes need no model file.
"""

import os
import site
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

# Ray reads this at import. Without it, Ray swaps 127.0.0.1 for the machine's outward address.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"

import numpy
import ray

import relight

Batch = dict[str, numpy.ndarray[Any, Any]]


class Controller:
    """Lives as long as its worker, so the model is compiled once for many batches."""

    def __init__(self, policy: relight.Module) -> None:
        self.policy = policy

    def __call__(self, batch: Batch) -> Batch:
        return {"torque": self.policy(batch["data"])[:, 0]}


@contextmanager
def local_ray() -> Iterator[None]:
    """A Ray that keeps to loopback. On a cluster, `ray.init()` takes its place."""
    with tempfile.TemporaryDirectory() as home:
        # Without this file Ray asks the clouds' metadata servers where it is, statistics or not.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        os.environ.update(HOME=home, PYTHONUSERBASE=site.getuserbase(), RAY_USAGE_STATS_ENABLED="0")
        with ray.init("local", num_cpus=3, include_dashboard=False, _node_ip_address="127.0.0.1"):
            yield


def main() -> None:
    # Ray gives each worker one core.
    policy = relight.load(Path(__file__).parent / "models/swing_up.pt", threads=1)
    observations = numpy.random.default_rng(0).normal(size=(100_000, 2)).astype(numpy.float32)

    with local_ray():
        torques = ray.data.from_numpy(numpy.split(observations, 10)).map_batches(
            Controller,
            fn_constructor_args=(policy,),
            batch_size=1000,
            compute=ray.data.ActorPoolStrategy(size=2),
        )
        found = numpy.concatenate([batch["torque"] for batch in torques.iter_batches()])

    # Batches arrive in any order.
    expected = policy(observations)[:, 0]
    numpy.testing.assert_allclose(numpy.sort(found), numpy.sort(expected), atol=1e-4)
    print(f"{len(found)} torques, the same as from one call")


if __name__ == "__main__":
    main()
