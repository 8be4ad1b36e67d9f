"""Pretrained checkpoints in, exported models out."""
