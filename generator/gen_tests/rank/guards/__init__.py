"""Finding the cases that left through a guard, and so checked nothing. See docs/cases.md."""
