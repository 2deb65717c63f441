# Generated from testslist.csv by `python -m gen_tests`. Edit the list, not this
# file. The checksum gen_tests:1:660970c23c00fe3d ignores formatting.

if(DEFINED WITH_TESTING AND NOT WITH_TESTING)
  return()
endif()
get_property(gen_tests_earlier DIRECTORY PROPERTY TESTS)

if(WITH_COVERAGE)
  bash_test_modules(
    test_a
    NUM_PORT 3
    START_BASH run.sh
    TIMEOUT 300
    ENVS "PADDLE_DIST_UT_PORT=21200" "A=x y")
  set_tests_properties(test_a PROPERTIES TIMEOUT 300)
else()
  bash_test_modules(
    test_a
    NUM_PORT 3
    START_BASH run.sh
    TIMEOUT 60
    ENVS "PADDLE_DIST_UT_PORT=21200" "A=x y")
  set_tests_properties(test_a PROPERTIES TIMEOUT 60)
endif()

bash_test_modules(
  test_b
  NUM_PORT 2
  START_BASH run.sh
  ENVS "PADDLE_DIST_UT_PORT=21205")

py_test_modules(
  test_c
  MODULES test_c)

# Counts the tests, and keeps the guards' variables for `python -m gen_tests why`.
function(_gen_tests_summarize _list _enabled _disabled)
  get_property(_tests DIRECTORY PROPERTY TESTS)
  list(LENGTH _tests _now)
  list(LENGTH gen_tests_earlier _before)
  math(EXPR _registered "${_now} - ${_before}")
  math(EXPR _guarded "${_enabled} - ${_registered}")
  file(RELATIVE_PATH _name "${CMAKE_SOURCE_DIR}" "${_list}")
  message(STATUS "${_name}: ${_registered} registered, ${_guarded} guarded out, ${_disabled} disabled")
  set(_record "${_list}\n")
  foreach(_variable IN LISTS ARGN)
    if(DEFINED ${_variable})
      string(APPEND _record "\t${_variable}=${${_variable}}\n")
    endif()
  endforeach()
  get_property(_is_later GLOBAL PROPERTY _gen_tests_recorded)
  if(NOT _is_later)
    file(REMOVE "${CMAKE_BINARY_DIR}/GenTests/lists.txt")
    set_property(GLOBAL PROPERTY _gen_tests_recorded TRUE)
  endif()
  file(APPEND "${CMAKE_BINARY_DIR}/GenTests/lists.txt" "${_record}")
endfunction()
_gen_tests_summarize(
  "${CMAKE_CURRENT_LIST_DIR}/testslist.csv" 3 0
  WITH_COVERAGE)
