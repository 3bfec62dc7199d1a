"""`trimtab replay`: its inputs and outputs."""
