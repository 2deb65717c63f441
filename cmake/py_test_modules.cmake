#[[
py_test_modules(<name> [RANKS <n>] [GPUS <need>] [NODES <n>] [FRAMEWORK <name>] [NUM_PORT <n>] [NEEDS_GPU]
                [PART <number>/<total>] [WORKING_DIRECTORY <folder>]
                [SERIAL] MODULES <module>... [DEPS ...] [ENVS <NAME=value>...])

Registers a test that runs the modules' unittest and pytest cases under the
supervisor. The words in the first two lines mean what the list's columns mean, and
come first because Paddle's macro ignores them there. DEPS is ignored, as in
Paddle. The TIMEOUT and LABELS properties may be set afterwards; the timeout is
120 s otherwise.
#]]
function(py_test_modules name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "${_gen_tests_py_test_modules_flags}" "${_gen_tests_py_test_modules_single}"
                        "${_gen_tests_py_test_modules_multiple}")
  if(arg_MODULES MATCHES "[\\\"\n]")
    string(REPLACE "\\;" ";" modules "${arg_MODULES}")
    _gen_tests_json_string(modules "${modules}")
    set(fields "\"modules\": ${modules}")
  elseif(DEFINED arg_MODULES)
    set(fields "\"modules\": \"${arg_MODULES}\"")
  else()
    message(FATAL_ERROR "py_test_modules(${name}) has nothing to run; add MODULES ${name}")
  endif()
  set(call py_test_modules ${ARGC})
  _gen_tests_register()
endfunction()
