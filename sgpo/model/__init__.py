"""Asking a model, through any OpenAI-compatible endpoint."""
