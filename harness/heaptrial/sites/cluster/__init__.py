"""Runs a plan on Dask workers that share no files with this machine."""
