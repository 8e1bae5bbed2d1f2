"""The rubric's four modes, compared on a simulated harness and a simulated model."""
