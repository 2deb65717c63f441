"""Lists for test files that no CMake registers."""
