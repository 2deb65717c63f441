# _gen_tests_macro_is_ours(<macro> <variable>): whether we supplied the macro and
# the host has not replaced it since. CMake keeps a replaced command as _<name>.
function(_gen_tests_macro_is_ours macro variable)
  get_property(supplied GLOBAL PROPERTY _gen_tests_supplied_${macro})
  if(supplied AND NOT COMMAND _${macro})
    set(${variable} TRUE PARENT_SCOPE)
  else()
    set(${variable} FALSE PARENT_SCOPE)
  endif()
endfunction()
