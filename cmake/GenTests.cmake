# The GenTests package, loaded by GenTestsConfig.cmake. Names that begin with an
# underscore are internal.
include_guard(GLOBAL)
cmake_policy(VERSION 3.25...4.1)

include("${CMAKE_CURRENT_LIST_DIR}/gen_tests_add.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/internal/assume_arch.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/internal/json_string.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/internal/macro_is_ours.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/internal/register.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/internal/finish_directory.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/internal/write_manifest.cmake")

# A host project's own macros stay.
foreach(_gen_tests_macro py_test_modules bash_test_modules)
  if(NOT COMMAND ${_gen_tests_macro})
    include("${CMAKE_CURRENT_LIST_DIR}/${_gen_tests_macro}.cmake")
    set_property(GLOBAL PROPERTY _gen_tests_supplied_${_gen_tests_macro} TRUE)
  endif()
endforeach()

# What an earlier configuration recorded must not outlive it.
file(REMOVE "${CMAKE_BINARY_DIR}/GenTests/tests.jsonl")
