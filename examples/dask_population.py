"""Spreads a population over Dask workers, one for each GPU.

With --gpus 0, two workers use the cpu engine. On a cluster of several machines, start the workers with dask-cuda, which
shows each of them one GPU, and pass the scheduler's address.
"""

import argparse
import random
from typing import Any

import numpy as np
import ptxlab
from distributed import Client, LocalCluster, get_worker

VARIABLES = ["x", "y", "z"]


def random_formula(depth: int) -> str:
    if depth == 0:
        return random.choice([*VARIABLES, f"{random.uniform(0.5, 3):.2f}"])
    return f"({random_formula(depth - 1)} {random.choice('+-*/')} {random_formula(depth - 1)})"


def make_table() -> tuple[Any, Any]:
    data = np.random.default_rng(1).uniform(1, 2, (2000, len(VARIABLES))).astype(np.float32)
    return data, data[:, 0] * data[:, 1] + data[:, 2]


class Scorer:
    """Stays on its worker, so the table goes to the device once."""

    def __init__(self, device_name: str, data: Any, target: Any) -> None:
        self.device = ptxlab.Device(device_name.format(worker=get_worker().name))
        self.batch = ptxlab.Batch(device=self.device)
        self.data, self.target = self.device.upload(data), self.device.upload(target)

    def score(self, programs: ptxlab.Programs) -> Any:
        self.batch.programs = programs
        return self.batch.losses(self.data, self.target)


def score_everywhere(scorers: list[Any], programs: ptxlab.Programs) -> Any:
    edges = [len(programs) * index // len(scorers) for index in range(len(scorers) + 1)]
    pending = [scorer.score(programs[edges[index] : edges[index + 1]]) for index, scorer in enumerate(scorers)]
    return np.concatenate([future.result() for future in pending])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpus", type=int, default=0)
    parser.add_argument("--scheduler", help="use this running cluster")
    options = parser.parse_args()
    device = "gpu" if options.scheduler else "gpu:{worker}" if options.gpus else "cpu"
    cluster = options.scheduler or LocalCluster(
        n_workers=options.gpus or 2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )

    random.seed(1)
    data, target = make_table()
    with Client(cluster) as client:
        started = [
            client.submit(Scorer, device, data, target, actor=True, workers=[worker], pure=False)
            for worker in client.nthreads()
        ]
        scorers = [future.result() for future in started]
        for generation in range(2):
            programs = ptxlab.Programs([random_formula(2) for _ in range(1000)], VARIABLES)
            losses = score_everywhere(scorers, programs)
            best = int(np.nanargmin(losses))
            print(f"generation {generation}: {programs.formula(best)} has a loss of {losses[best]:.3g}")
    if not options.scheduler:
        cluster.close()
    np.testing.assert_array_equal(losses, ptxlab.Batch(programs, device="cpu").losses(data, target))
    print(f"{len(scorers)} workers gave the same bits as one process.")


if __name__ == "__main__":
    main()
