#[[
bash_test_modules(<name> [RANKS <n>] [GPUS <need>] [NODES <n>] [FRAMEWORK <name>] [NUM_PORT <n>] [NEEDS_GPU]
                  [WORKING_DIRECTORY <folder>] START_BASH <script> [SERIAL] [TIMEOUT <seconds>] [LABELS <label>...]
                  [DEPS ...] [ENVS <NAME=value>...])

Registers a test that runs the script with bash under the supervisor, with
TEST_TARGET_NAME and TEST_TIMEOUT set. The timeout is 350 s unless the argument
or the property gives one. The rest is as for py_test_modules.
#]]
function(bash_test_modules name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "${_gen_tests_bash_test_modules_flags}" "${_gen_tests_bash_test_modules_single}"
                        "${_gen_tests_bash_test_modules_multiple}")
  if(NOT DEFINED arg_START_BASH)
    message(FATAL_ERROR "bash_test_modules(${name}) has nothing to run; add START_BASH and a script")
  endif()
  _gen_tests_json_string(launcher "${arg_START_BASH}")
  set(fields "\"launcher\": ${launcher}")
  if(arg_TIMEOUT MATCHES "^[1-9][0-9]*(\\.[0-9]+)?$")
    string(APPEND fields ", \"launcher_timeout\": ${arg_TIMEOUT}")
  elseif(arg_TIMEOUT)
    message(FATAL_ERROR "bash_test_modules(${name}): TIMEOUT ${arg_TIMEOUT} is not a number of seconds; write 120")
  endif()
  set(call bash_test_modules ${ARGC})
  _gen_tests_register()
  if(arg_TIMEOUT AND TEST "${name}")
    set_property(TEST "${name}" PROPERTY TIMEOUT ${arg_TIMEOUT})
  endif()
  if(DEFINED arg_LABELS AND TEST "${name}")
    string(REPLACE "\\;" ";" labels "${arg_LABELS}")
    set_property(TEST "${name}" PROPERTY LABELS "${labels}")
  endif()
endfunction()
