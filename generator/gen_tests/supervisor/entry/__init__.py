"""Where a job begins: the command that ctest runs, and launch()."""
