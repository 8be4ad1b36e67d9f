"""Scores of generated text. No JAX."""
