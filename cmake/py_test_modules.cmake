#[[
py_test_modules(<name> [RANKS <n>] [GPUS <need>] [NODES <n>] [NUM_PORT <n>] [NEEDS_GPU]
                [SERIAL] MODULES <module>... [DEPS ...] [ENVS <NAME=value>...])

Registers a test that runs the modules' unittest and pytest cases under the
supervisor. The words in the first line mean what the list's columns mean, and
come first because Paddle's macro ignores them there. DEPS is ignored, as in
Paddle. The TIMEOUT and LABELS properties may be set afterwards; the timeout is
120 s otherwise.
#]]
function(py_test_modules name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "SERIAL;NEEDS_GPU" "RANKS;GPUS;NODES;NUM_PORT" "MODULES;DEPS;ENVS")
  if(NOT DEFINED arg_MODULES)
    message(FATAL_ERROR "py_test_modules(${name}) has nothing to run; add MODULES ${name}")
  endif()
  string(REPLACE "\\;" ";" modules "${arg_MODULES}")
  _gen_tests_json_string(modules "${modules}")
  set(fields "\"modules\": ${modules}")
  set(default_timeout 120)
  set(argument_count ${ARGC})
  _gen_tests_register()
endfunction()
