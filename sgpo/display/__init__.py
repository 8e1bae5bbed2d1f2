"""Results and progress as text for people."""
