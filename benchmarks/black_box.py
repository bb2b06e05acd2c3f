"""`random`, `bo_kde` and `gp` on Branin and Hartmann-6: the gap to the known minimum."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

from coord.base import environment
from tests.support.black_box import PROBLEMS, gap


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=16)
    parser.add_argument("--algorithms", nargs="+", default=["bo_kde", "gp"])
    options = parser.parse_args()
    print("| problem | algorithm | mean gap | median | seeds won against `random` |")
    print("|---|---|---|---|---|")
    with ProcessPoolExecutor(environment.usable_cores()) as pool:
        for problem in PROBLEMS:
            by_algorithm = {}
            for name in "random", *options.algorithms:
                gaps = np.array(list(pool.map(partial(gap, problem, name), range(options.seeds))))
                by_algorithm[name] = gaps
                wins = (gaps < by_algorithm["random"]).sum()
                won = "" if name == "random" else f"{wins} of {len(gaps)}"
                figures = f"{gaps.mean():.3g} | {np.median(gaps):.3g} | {won}"
                print(f"| {problem} | `{name}` | {figures} |")


if __name__ == "__main__":
    main()
