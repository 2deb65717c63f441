#[[
gen_tests_add(<path/testslist.csv>)

Registers the tests of one list in the current directory. The path is relative
to the current source directory. The fragment is generated into the build tree,
and again when the list changes. Mistakes in the list are configure errors.
#]]
function(gen_tests_add list_path)
  if(ARGC GREATER 1)
    message(FATAL_ERROR "gen_tests_add takes one list; call it once for each, and quote a path with spaces")
  endif()
  cmake_path(ABSOLUTE_PATH list_path NORMALIZE OUTPUT_VARIABLE _gen_tests_list)
  cmake_path(GET _gen_tests_list PARENT_PATH _gen_tests_list_dir)
  string(MD5 _gen_tests_fragment "${_gen_tests_list}")
  set(_gen_tests_fragment "${CMAKE_BINARY_DIR}/GenTests/fragments/${_gen_tests_fragment}.cmake")
  file(MAKE_DIRECTORY "${CMAKE_BINARY_DIR}/GenTests/fragments")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${_gen_tests_list}")

  # Our macro leases ports when a test starts. A host's needs fixed ones.
  _gen_tests_macro_is_ours(bash_test_modules _gen_tests_leases)
  set(_gen_tests_ports --fixed-ports)
  if(_gen_tests_leases)
    set(_gen_tests_ports "")
  endif()

  execute_process(
    COMMAND "${GenTests_PYTHON}" -m gen_tests --fragment "${_gen_tests_list}" "${_gen_tests_fragment}" ${_gen_tests_ports}
    WORKING_DIRECTORY "${CMAKE_BINARY_DIR}/GenTests"
    RESULT_VARIABLE _gen_tests_status
    ERROR_VARIABLE _gen_tests_messages
    OUTPUT_QUIET ERROR_STRIP_TRAILING_WHITESPACE)
  # CMake does not wrap indented lines, so each message stays on one.
  string(REPLACE "\n" "\n " _gen_tests_messages "${_gen_tests_messages}")
  if(NOT _gen_tests_status EQUAL 0)
    message(SEND_ERROR " ${_gen_tests_messages}")
    return()
  elseif(NOT _gen_tests_messages STREQUAL "")
    message(WARNING " ${_gen_tests_messages}")
  endif()
  include("${_gen_tests_fragment}")
endfunction()
