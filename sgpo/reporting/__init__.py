"""The ledger as one HTML page. Each module lays out one part of it, and the templates hold all markup."""
