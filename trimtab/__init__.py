"""trimtab, the program: commands, settings, wiring and the sandbox."""
