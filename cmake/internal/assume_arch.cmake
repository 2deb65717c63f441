# _gen_tests_assume_arch(): gives the arch column a meaning in a project that has
# none of Paddle's switches. Generated files call it, so its name and effect stay.
#
# A ROCm or XPU machine gets that switch. Any other is taken to be for NVIDIA's
# GPUs, since the machine that configures need not be the one that tests. That
# does not set WITH_GPU, which a row's conditions may ask about.
function(_gen_tests_assume_arch)
  set(GEN_TESTS_ASSUME_GPU FALSE PARENT_SCOPE)
  _gen_tests_macro_is_ours(py_test_modules supervised)
  if(NOT supervised OR DEFINED WITH_GPU OR WITH_ROCM OR WITH_XPU)
    return()
  endif()
  if(NOT DEFINED WITH_ROCM AND NOT "$ENV{HIP_VISIBLE_DEVICES}$ENV{ROCR_VISIBLE_DEVICES}" STREQUAL "")
    set(WITH_ROCM TRUE PARENT_SCOPE)
  elseif(NOT DEFINED WITH_XPU AND NOT "$ENV{XPU_VISIBLE_DEVICES}" STREQUAL "")
    set(WITH_XPU TRUE PARENT_SCOPE)
  else()
    set(GEN_TESTS_ASSUME_GPU TRUE PARENT_SCOPE)
  endif()
endfunction()
