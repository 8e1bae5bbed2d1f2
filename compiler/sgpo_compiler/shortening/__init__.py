"""What a text can do without, and what it cannot."""
