"""Builds and runs in a container. Results are recorded outside it, by the calling user."""
