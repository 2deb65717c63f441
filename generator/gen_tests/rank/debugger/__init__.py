"""pdb in a process of a test, which has no terminal of its own."""
