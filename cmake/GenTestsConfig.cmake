# Entry point of find_package(GenTests). It is installed in <prefix>/share/cmake
# and asks that prefix's Python where the rest is, so that editable installs work.
#
# GenTests_PYTHON (cache): the interpreter that generates and runs the tests.

if(CMAKE_VERSION VERSION_LESS 3.25)
  set(GenTests_FOUND FALSE)
  set(GenTests_NOT_FOUND_MESSAGE "GenTests needs CMake 3.25 or later; `pip install cmake` has one.")
  return()
endif()

get_filename_component(_gen_tests_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
find_program(
  GenTests_PYTHON
  NAMES python python3
  PATHS "${_gen_tests_prefix}/bin" "${_gen_tests_prefix}/Scripts" "${_gen_tests_prefix}"
  NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH
  DOC "The Python that has gen_tests installed")
# A --user install has no interpreter in its prefix.
find_program(GenTests_PYTHON NAMES python3 python NO_CMAKE_FIND_ROOT_PATH)

execute_process(
  COMMAND "${GenTests_PYTHON}" -m gen_tests --cmake-dir
  OUTPUT_VARIABLE _gen_tests_modules
  ERROR_VARIABLE _gen_tests_error
  RESULT_VARIABLE _gen_tests_status
  OUTPUT_STRIP_TRAILING_WHITESPACE)
if(NOT _gen_tests_status EQUAL 0)
  set(GenTests_FOUND FALSE)
  set(GenTests_NOT_FOUND_MESSAGE
      "${GenTests_PYTHON} cannot run gen_tests; set GenTests_PYTHON to the Python that has it. ${_gen_tests_error}")
  return()
endif()

include("${_gen_tests_modules}/GenTests.cmake")

# This spares the project a line that is easy to forget.
enable_testing()
