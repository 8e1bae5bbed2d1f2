"""What the benchmarks share: intervals, resumable result files, tables, and where a figure was measured."""

from benchmarks.measuring.intervals import Estimate, mean, paired
from benchmarks.measuring.provenance import commit, hardware
from benchmarks.measuring.results import Results, Row
from benchmarks.measuring.tables import table

__all__ = ["Estimate", "Results", "Row", "commit", "hardware", "mean", "paired", "table"]
