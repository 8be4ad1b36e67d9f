"""Measurements. They are run by hand, on a machine that is doing nothing else."""
