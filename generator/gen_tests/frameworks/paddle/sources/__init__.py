"""Testing the Python files of a Paddle checkout with the compiled part of a wheel. See docs/switching.md."""

SWITCH = "GEN_TESTS_PADDLE_SOURCES"
