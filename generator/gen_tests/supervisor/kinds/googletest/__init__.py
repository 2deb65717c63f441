"""A program's GoogleTest cases, as they run and as they are selected."""
