"""Compiles a config's programs for an accelerator that is not there, and reports their cost."""
