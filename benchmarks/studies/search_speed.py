"""Times `find` on 100,000 generated graphs, beside reading the same file whole.

python -m benchmarks.studies.search_speed
"""

import time
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.generated_graphs import generate
from sgg_plugin import find
from sgg_plugin.formats.lines import read_lines, write_lines

QUERIES = ["thing 5 rel 3 *", "thing 0 not rel 0 thing 1"]


def main():
    predictions = [graph for _, graph in generate(1000, box_count=12, triplet_count=8)]
    graphs = (
        replace(graph, file_name=f"{number}.jpg")
        for number, graph in zip(range(100_000), cycle(predictions))
    )
    with TemporaryDirectory() as folder:
        path = Path(folder, "graphs.jsonl")
        write_lines(graphs, path)
        start = time.process_time()
        count = sum(1 for _ in read_lines(path))
        print(f"Reading {count:,} graphs: {time.process_time() - start:.1f} s of CPU")
        for query in QUERIES:
            start = time.process_time()
            count = len(find(path, query))
            print(f"{query!r}, {count:,} matches: {time.process_time() - start:.1f} s of CPU")


if __name__ == "__main__":
    main()
