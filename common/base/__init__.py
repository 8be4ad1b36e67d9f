"""Errors, configs, the cache, files, devices and hosts."""
