"""The checker: whether the difference between two snapshots is exactly the requested edit."""
