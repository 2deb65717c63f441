#[[
gen_tests_command(<name> [RANKS <n>] [GPUS <need>] [NODES <n>] [FRAMEWORK <name>] [NUM_PORT <n>] [NEEDS_GPU]
                  [WORKING_DIRECTORY <folder>] [SERIAL] [ENVS <NAME=value>...]
                  COMMAND <target or program> [<argument>...])

Registers a test that runs a program under the supervisor. Every word after
COMMAND belongs to the command, and the arguments arrive as they are written. A
target may be defined later, in any directory. The rest is as for py_test_modules.
#]]
function(gen_tests_command name)
  set(before_command "")
  set(is_in_command FALSE)
  set(program "")
  set(words "")
  math(EXPR last "${ARGC} - 1")
  foreach(index RANGE ${last})
    if(is_in_command)
      _gen_tests_json_string(word "${ARGV${index}}")
      if(words STREQUAL "")
        set(program "${ARGV${index}}")
        set(words "${word}")
      else()
        string(APPEND words ", ${word}")
      endif()
    elseif(index GREATER 0 AND ARGV${index} STREQUAL "COMMAND")
      set(is_in_command TRUE)
    else()
      string(APPEND before_command " \"\${ARGV${index}}\"")
    endif()
  endforeach()
  if(program STREQUAL "")
    message(FATAL_ERROR "gen_tests_command(${name}) has nothing to run; add COMMAND and a target or program")
  endif()
  # The code names the arguments, and holds none of their text.
  cmake_language(EVAL CODE "_gen_tests_register_command(${before_command})")
endfunction()

# Takes the arguments before COMMAND, and reads the caller's `program` and `words`.
function(_gen_tests_register_command name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "${_gen_tests_gen_tests_command_flags}" "${_gen_tests_gen_tests_command_single}"
                        "${_gen_tests_gen_tests_command_multiple}")
  if(DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "gen_tests_command(${name}) does not know ${arg_UNPARSED_ARGUMENTS}; remove it")
  endif()
  if(DEFINED WITH_TESTING AND NOT WITH_TESTING)
    return()
  endif()
  _gen_tests_resolve_program_later(file "${name}" "${program}")
  set(fields "\"command\": [${words}], \"program_file\": \"${file}\", \"target\": {\"file\": \"${file}-target\"}")
  set(call gen_tests_command ${ARGC})
  _gen_tests_register()
endfunction()
