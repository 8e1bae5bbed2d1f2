"""What two snapshots did on the same tasks, from recorded scores and cached traces. Nothing is replayed."""
