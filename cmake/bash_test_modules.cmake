#[[
bash_test_modules(<name> [RANKS <n>] [GPUS <need>] [NODES <n>] [NUM_PORT <n>] [NEEDS_GPU]
                  START_BASH <script> [SERIAL] [TIMEOUT <seconds>] [LABELS <label>...]
                  [DEPS ...] [ENVS <NAME=value>...])

Registers a test that runs the script with bash under the supervisor, with
TEST_TARGET_NAME and TEST_TIMEOUT set. The timeout is 350 s unless the argument
or the property gives one. The rest is as for py_test_modules.
#]]
function(bash_test_modules name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "SERIAL;NEEDS_GPU" "RANKS;GPUS;NODES;NUM_PORT;START_BASH;TIMEOUT"
                        "LABELS;DEPS;ENVS")
  if(NOT DEFINED arg_START_BASH)
    message(FATAL_ERROR "bash_test_modules(${name}) has nothing to run; add START_BASH and a script")
  endif()
  _gen_tests_json_string(launcher "${arg_START_BASH}")
  set(fields "\"launcher\": ${launcher}")
  set(default_timeout 350)
  if(arg_TIMEOUT MATCHES "^[1-9][0-9]*(\\.[0-9]+)?$")
    string(APPEND fields ", \"launcher_timeout\": ${arg_TIMEOUT}")
    set(default_timeout ${arg_TIMEOUT})
  elseif(arg_TIMEOUT)
    message(FATAL_ERROR "bash_test_modules(${name}): TIMEOUT ${arg_TIMEOUT} is not a number of seconds; write 120")
  endif()
  set(argument_count ${ARGC})
  _gen_tests_register()
  if(DEFINED arg_LABELS AND TEST "${name}")
    string(REPLACE "\\;" ";" labels "${arg_LABELS}")
    set_property(TEST "${name}" PROPERTY LABELS "${labels}")
  endif()
endfunction()
