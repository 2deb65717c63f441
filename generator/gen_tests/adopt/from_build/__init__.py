"""Lists for the tests of a configured build tree, whatever CMake made them."""
