"""What the benchmarks share: intervals, resumable result files, tables, and where a figure was measured."""

from benchmarks.common.intervals import Estimate, mean, paired
from benchmarks.common.provenance import commit, hardware
from benchmarks.common.results import Results, Row
from benchmarks.common.tables import table

__all__ = ["Estimate", "Results", "Row", "commit", "hardware", "mean", "paired", "table"]
