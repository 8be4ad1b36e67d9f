"""From a corpus to batches: downloads, prepared datasets, packing and loading."""
