"""From rules to metric names, queries and values."""
