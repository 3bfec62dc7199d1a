"""One file for each command. They import the heavy parts only when they run."""
