"""The published ablations, and the default search against the `paper` preset, on a simulated harness and proposer."""
