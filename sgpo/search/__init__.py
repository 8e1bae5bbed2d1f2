"""The search: rounds of diagnosis, typed edits and admission."""
