"""Parquet and Arrow, as pandas and Hugging Face's `datasets` save them."""

from pathlib import Path

from common.base.errors import UserError, require
from common.base.outputs import require_unclaimed
from common.text.files import MAX_BYTES
from common.text.layouts.json_values import flattened
from common.text.table import Rows

ARROW_SUFFIXES = ".parquet", ".arrow", ".feather"


def read_arrow(path: Path) -> Rows:
    import pyarrow.parquet

    require_unclaimed(path)
    rows, size = [], 0
    try:
        with path.open("rb") as file:
            if path.suffix.lower() == ".parquet":
                batches = pyarrow.parquet.ParquetFile(file).iter_batches(256)
            else:  # A file holds a stream, after a mark of eight bytes.
                file.seek(8 if file.read(6) == b"ARROW1" else 0)
                batches = pyarrow.ipc.open_stream(file)
            for batch in batches:
                size += batch.nbytes
                require(size <= MAX_BYTES, f"{path}: is over {MAX_BYTES:,} bytes")
                rows += batch.to_pylist()
    except (pyarrow.ArrowException, OSError) as error:
        raise UserError(f"{path}: is cut off, damaged or a Git LFS pointer: {error}") from None
    return [(f"{path} (row {number})", flattened(row)) for number, row in enumerate(rows, 1)]
