"""The benchmarks, run through scripts/bench. A new section is a function and an entry in SECTIONS."""
