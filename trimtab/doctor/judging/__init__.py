"""From facts to a verdict on each link, and its fix. Nothing here does I/O."""
