"""A replay as one HTML page that needs nothing else."""

from trimtab_scaler.replay.page.document import render

__all__ = ["render"]
