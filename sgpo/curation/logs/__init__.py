"""Logged conversations: files become records, records become model calls, and calls become conversations."""
