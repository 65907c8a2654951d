# envhost_add_suite(NAME LABEL [SUBSET ARGUMENT] [SETTINGS FILE] COMMAND...) runs a suite.
#
# A suite runs whole once for each distinct transport. With SUBSET, it repeats another's transport:
# scripts/test then runs NAME_subset, which has that one more argument, and only --all runs NAME.
function(envhost_add_suite name label)
  cmake_parse_arguments(PARSE_ARGV 2 suite "" "SUBSET;SETTINGS" COMMAND)
  add_test(NAME ${name} COMMAND ${suite_COMMAND})
  set_tests_properties(${name} PROPERTIES LABELS ${label})
  set(names ${name})
  if(suite_SUBSET)
    add_test(NAME ${name}_subset COMMAND ${suite_COMMAND} ${suite_SUBSET})
    set_tests_properties(${name} PROPERTIES LABELS "${label};whole")
    set_tests_properties(${name}_subset PROPERTIES LABELS "${label};subset")
    list(APPEND names ${name}_subset)
  endif()
  # The scripts in this folder end a suite sooner than this, so that they can still clean up.
  set_tests_properties(${names} PROPERTIES TIMEOUT 990 SKIP_RETURN_CODE 77)
  if(suite_SETTINGS)
    set_tests_properties(${names} PROPERTIES
      ENVIRONMENT "ENVHOST_TEST_SETTINGS=${CMAKE_CURRENT_SOURCE_DIR}/${suite_SETTINGS}")
  endif()
endfunction()

set(support "${CMAKE_CURRENT_SOURCE_DIR}" PARENT_SCOPE)
