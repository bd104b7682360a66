"""Seeded Go and C programs whose functions have random signatures, called with known values."""
