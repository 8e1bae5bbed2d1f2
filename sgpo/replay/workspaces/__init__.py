"""Tasks with a workspace: laying it out, and verifying what a rollout made of it."""
