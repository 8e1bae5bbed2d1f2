"""Scorers turn an answer into a grade. Each kind is one class and one entry in `sgpo.runtime`'s table."""
