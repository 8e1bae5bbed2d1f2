"""Getting a measured gain onto main: the gate, and the merge that it guards."""
