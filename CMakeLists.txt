# The project's own suites. ./dev run generates testlists/, configures this and runs it.
cmake_minimum_required(VERSION 3.25)
project(gen_tests_suites LANGUAGES NONE)

find_package(GenTests REQUIRED)
add_subdirectory(testlists)
