# For ctest to read before a build tree: it keeps only the tests that are not under our macros.
cmake_policy(VERSION 3.25)
include("${CMAKE_CURRENT_LIST_DIR}/arguments.cmake")

function(add_test)
  if(NOT ARGC EQUAL 6 OR NOT ARGV3 STREQUAL "gen_tests.run")
    _gen_tests_arguments(arguments ${ARGC})
    cmake_language(EVAL CODE "_add_test(${arguments})")
  endif()
endfunction()

# Older versions of CTest list no property that they do not know, so ours also travel as labels.
function(set_tests_properties)
  _gen_tests_arguments(arguments ${ARGC})
  foreach(value RANGE 1 ${ARGC})
    math(EXPR key "${value} - 1")
    if(value LESS ARGC AND ARGV${key} MATCHES "^GEN_TESTS_(OWNER|NOTES)$")
      string(HEX "${ARGV${value}}" hex)
      string(APPEND arguments " LABELS _${ARGV${key}}=${hex}")
    endif()
  endforeach()
  cmake_language(EVAL CODE "_set_tests_properties(${arguments})")
endfunction()
