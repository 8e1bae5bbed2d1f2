"""Looking after task files: checking and splitting them, and deriving them from logged conversations."""
