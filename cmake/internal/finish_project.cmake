# _gen_tests_finish_project(): writes what the supervisor and the start of ctest read.
#
# file(GENERATE) replaces a file in one step, so tests that are running go on, and only
# if the configuration succeeds, so the files always agree with CTest's own.
function(_gen_tests_finish_project)
  # Other deferred calls may still add tests. One that also waits to be last must not wait for ever.
  cmake_language(DEFER GET_CALL_IDS waiting)
  set_property(GLOBAL APPEND_STRING PROPERTY _gen_tests_turns_given ".")
  get_property(turns GLOBAL PROPERTY _gen_tests_turns_given)
  string(LENGTH "${turns}" turns)
  if(NOT waiting STREQUAL "" AND turns LESS 20)
    cmake_language(DEFER CALL _gen_tests_finish_project)
    return()
  endif()

  get_property(programs GLOBAL PROPERTY _gen_tests_programs)
  foreach(file IN LISTS programs)
    _gen_tests_resolve_program(${file})
  endforeach()

  set(folder "${CMAKE_BINARY_DIR}/GenTests")
  file(READ "${folder}/tests.jsonl.part" manifest)
  file(REMOVE "${folder}/tests.jsonl.part")
  string(COMPARE NOTEQUAL "${manifest}" "" has_tests)
  # JSON's own escape keeps users' text from being evaluated.
  string(REPLACE "$<" "$\\u003c" manifest "${manifest}")
  file(GENERATE OUTPUT "${folder}/tests.jsonl" CONTENT "${manifest}")

  # start.cmake holds all that it needs, so that it can say so if the package has gone.
  get_property(supervised_count GLOBAL PROPERTY _gen_tests_supervised_count)
  _gen_tests_watch_lists(list_checks)
  file(READ "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/arguments.cmake" arguments_function)
  file(READ "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/start.cmake.in" start)
  string(CONFIGURE "${start}" start @ONLY)
  string(REPLACE "$<" "$<1:$><" start "${start}")
  file(GENERATE OUTPUT "${folder}/start.cmake" CONTENT "${start}")

  set(test_count 0)
  set(has_other_includes FALSE)
  _gen_tests_hook_tree("${CMAKE_SOURCE_DIR}")
  file(REMOVE "${folder}/plain-tests.json")
  if(has_other_includes OR test_count GREATER "0${supervised_count}")
    file(TOUCH "${folder}/has-plain-tests")
  else()
    file(REMOVE "${folder}/has-plain-tests")
  endif()
endfunction()
