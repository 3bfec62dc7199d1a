"""Serving HTTP. Every port is opened by `listen`, and so has the same limits."""

from trimtab_core.serving.connections import Handler, Limits
from trimtab_core.serving.listening import Terms, listen

__all__ = ["Handler", "Limits", "Terms", "listen"]
