"""Fetches and compiles into the cache."""
