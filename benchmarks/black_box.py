"""`random`, `bo_kde` and `gp` on Branin and Hartmann-6: the gap to the known minimum."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import numpy as np

from coord.base import environment
from tests.support.black_box import PROBLEMS, gap


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=16)
    parser.add_argument("--algorithms", nargs="+", default=["bo_kde", "gp"])
    options = parser.parse_args()
    seeds, algorithms = range(options.seeds), ["random", *options.algorithms]
    print("| problem | algorithm | mean gap | median | seeds won against `random` |")
    print("|---|---|---|---|---|")
    with ProcessPoolExecutor(environment.usable_cores()) as pool:
        for problem in PROBLEMS:
            found = pool.map(gap, *zip(*product([problem], algorithms, seeds), strict=True))
            gaps = np.array(list(found)).reshape(len(algorithms), -1)
            for name, row in zip(algorithms, gaps, strict=True):
                wins = "" if name == "random" else f"{(row < gaps[0]).sum()} of {len(row)}"
                print(
                    f"| {problem} | `{name}` | {row.mean():.3g} | {np.median(row):.3g} | {wins} |"
                )


if __name__ == "__main__":
    main()
