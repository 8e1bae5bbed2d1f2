"""The runner and the scorer of every contestant. They are copied into sgpo's repository, so they import no other."""
