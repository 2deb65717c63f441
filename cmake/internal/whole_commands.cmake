# For ctest to read before a build tree, in `adopt --build`. ctest lists no command whose program it
# cannot find, as before a build. So each comes after _gen_tests_program, and after the test's build folder.
cmake_policy(VERSION 3.25)
include("${CMAKE_CURRENT_LIST_DIR}/arguments.cmake")

function(add_test)
  _gen_tests_arguments(arguments ${ARGC} 0)
  set(folder "${CMAKE_CURRENT_LIST_DIR}")
  cmake_language(EVAL CODE "_add_test(\"\${ARGV0}\" \"\${_gen_tests_program}\" \"\${folder}\" ${arguments})")
endfunction()
