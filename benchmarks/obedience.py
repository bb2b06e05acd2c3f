"""Check many suggestions of every algorithm against space files."""

import argparse
import json
from pathlib import Path

from tests.support.obedience import SEARCHING, judge, suggestions


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--count", type=int, default=1000)
    options = parser.parse_args()
    for path in options.files:
        check = judge(path)
        counts = []
        for algorithm in SEARCHING:
            configs = suggestions(path.resolve(), algorithm, options.count)
            for config in configs:
                check(config)
            distinct = {json.dumps(config, sort_keys=True) for config in configs}
            counts.append(f"{algorithm} {len(distinct)}")
        print(f"{path.name}: all obey it. Distinct suggestions: {', '.join(counts)}", flush=True)


if __name__ == "__main__":
    main()
