"""Holds a candidate allocator to a baseline and a policy: pass, fail or undecided."""
