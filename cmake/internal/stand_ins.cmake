# A host project as `adopt` pretends it, to see what a folder's file registers.
# A test's command holds the arguments of its macro, and is never run.
foreach(_variable LINUX UNIX WIN32 APPLE)
  unset(${_variable})
endforeach()
set(WITH_TESTING ON)

function(py_test_modules name)
  if(NOT WITH_TESTING)
    return()
  endif()
  add_test(NAME ${name} COMMAND "${CMAKE_COMMAND}" -E true macro ${ARGN})
  set_property(TEST ${name} PROPERTY GEN_TESTS_SUPERVISED TRUE)
  cmake_parse_arguments(arg "SERIAL" "START_BASH;TIMEOUT" "MODULES;LABELS;DEPS;ENVS" ${ARGN})
  if(arg_SERIAL)
    set_property(TEST ${name} PROPERTY RUN_SERIAL TRUE)
  endif()
  if(arg_START_BASH AND arg_LABELS)
    set_property(TEST ${name} PROPERTY LABELS ${arg_LABELS})
  endif()
endfunction()

function(bash_test_modules)
  py_test_modules(${ARGV})
endfunction()

# Each folder is proven by itself.
function(add_subdirectory)
  message(STATUS "gen_tests called add_subdirectory(${ARGV})")
endfunction()

# _gen_tests_stand_in(<command>): defines one that only the host has. By its name, it may register a test.
function(_gen_tests_stand_in command)
  if(COMMAND ${command} OR command MATCHES "^_gen_tests_")
    return()
  endif()
  function(${command})
    message(STATUS "gen_tests called ${CMAKE_CURRENT_FUNCTION}(${ARGV})")
    if(CMAKE_CURRENT_FUNCTION MATCHES "test" AND ARGC GREATER 0 AND NOT TEST "${ARGV0}")
      add_test(NAME "${ARGV0}" COMMAND "${CMAKE_COMMAND}" -E true ${ARGV})
    endif()
  endfunction()
endfunction()
