"""A new user's first steps."""
