"""The unit that benchmarks state their times in."""

import json
import statistics
import time


def unit(source):
    """The processor time of `json.loads` over each line of a catalog, as the median of three."""

    def parse():
        start = time.process_time()
        with source.open("rb") as lines:
            for line in lines:
                json.loads(line)
        return time.process_time() - start

    return statistics.median(parse() for _ in range(3))
