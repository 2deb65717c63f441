"""What is made ready before a job starts: its environment and its folders."""
