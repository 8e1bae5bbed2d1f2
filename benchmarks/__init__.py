"""Benchmarks. Run one from the repository's root with `uv run python -m benchmarks.NAME`."""
