"""Plimsoll's benchmarks. `tests/bench/run --help` lists them, and measures/ has one file for each."""
