"""Runs the benchmark rows on reconq and its peers, and compares them."""
