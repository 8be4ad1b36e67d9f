"""Corpus readers, sentences, name masks and tokenizers. No JAX."""
