"""What the processes of a test say to one another."""
