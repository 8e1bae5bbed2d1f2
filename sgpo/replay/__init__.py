"""Running a snapshot of the harness on tasks."""
