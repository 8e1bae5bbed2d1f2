"""Coding agents: calling their programs, and reading what those print."""
