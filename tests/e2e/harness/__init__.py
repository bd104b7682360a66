"""Builds programs, runs glim on them and reads what it reports."""
