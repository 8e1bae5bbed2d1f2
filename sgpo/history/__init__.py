"""What the ledger holds, and what follows from it."""
