"""Completions in, one number each out."""
