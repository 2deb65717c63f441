"""What runs inside a rank, and inside any other Python below a test."""
