"""`trimtab release`: the way back to the tools that trimtab replaced."""
