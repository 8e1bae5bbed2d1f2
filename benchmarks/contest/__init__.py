"""sgpo against GEPA and plain prompts, on a real model. docs/benchmarks/gepa.md has the method."""
