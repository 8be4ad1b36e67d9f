"""Time and peak memory of indexing generated ConceptNet dumps of growing size.

python -m benchmarks.conceptnet [--lines 10000000]

Every line is an English edge, among a quarter as many terms as lines. That is harder than the
official dump, most of whose lines are in other languages and are passed over.
"""

import gzip
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.turns import in_fresh_process, peak_gib, seconds
from common.base import cli
from shgn_jax.graphs.knowledge import write_index
from shgn_jax.graphs.triples import read_edges

_CHUNK = 100_000


def write_dump(path: Path, lines: int) -> None:
    rng = np.random.default_rng(0)
    with gzip.open(path, "wt", compresslevel=1) as file:
        for start in range(0, lines, _CHUNK):
            pairs = rng.integers(lines // 4, size=(min(_CHUNK, lines - start), 2)).tolist()
            ends = ((f"/c/en/concept_{a}/n", f"/c/en/concept_{b}") for a, b in pairs)
            file.write(
                "".join(
                    f'/a/[/r/RelatedTo/,{a}/,{b}/]\t/r/RelatedTo\t{a}\t{b}\t{{"weight": 1.0}}\n'
                    for a, b in ends
                )
            )


def measure(dump: Path) -> tuple[float, float]:
    """Seconds, and this process' peak memory in GiB."""
    return seconds(write_index, read_edges(dump), dump.parent), peak_gib()


def main(argv: cli.Arguments = None) -> None:
    parser = cli.make_parser(__doc__)
    parser.add_argument("--lines", type=cli.positive_int, default=10_000_000)
    largest = parser.parse_args(argv).lines
    print("lines\tseconds\tmicroseconds per line\tpeak GiB")
    for lines in (largest // 4, largest // 2, largest):
        with tempfile.TemporaryDirectory() as folder:
            dump = Path(folder) / "dump.csv.gz"
            write_dump(dump, lines)
            taken, peak = in_fresh_process("benchmarks.conceptnet:measure", dump)
        print(f"{lines}\t{taken:.1f}\t{1e6 * taken / lines:.2f}\t{peak:.2f}", flush=True)


if __name__ == "__main__":
    cli.run(main)
