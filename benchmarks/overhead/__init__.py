"""What sgpo itself costs in time and memory, and whether a cluster changes its decisions."""
