"""Rank groups: the ranks of a job on this host, on several, or under a framework's own starter."""
