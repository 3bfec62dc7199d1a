"""Filling a `Record`, from outside trimtab's processes."""
