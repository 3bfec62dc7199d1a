"""The fault run: `python -m soak`. See docs/faults.md."""
