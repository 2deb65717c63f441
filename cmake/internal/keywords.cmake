# Each macro's keywords, for cmake_parse_arguments(). They are those of
# gen_tests/keywords.py, and a test fails when the two differ. They are in the
# cache so that every directory sees them.
function(_gen_tests_keywords macro flags single multiple)
  foreach(kind flags single multiple)
    set(_gen_tests_${macro}_${kind} "${${kind}}" CACHE INTERNAL "")
  endforeach()
endfunction()

_gen_tests_keywords(py_test_modules "NEEDS_GPU;SERIAL" "RANKS;GPUS;NODES;FRAMEWORK;PART;WORKING_DIRECTORY;NUM_PORT"
                    "MODULES;DEPS;ENVS")
_gen_tests_keywords(bash_test_modules "NEEDS_GPU;SERIAL"
                    "RANKS;GPUS;NODES;FRAMEWORK;WORKING_DIRECTORY;NUM_PORT;START_BASH;TIMEOUT" "LABELS;DEPS;ENVS")
_gen_tests_keywords(gen_tests_command "NEEDS_GPU;SERIAL" "RANKS;GPUS;NODES;FRAMEWORK;WORKING_DIRECTORY;NUM_PORT" "ENVS")
