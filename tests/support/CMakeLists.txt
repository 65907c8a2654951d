# Each of these passes the list `suite_arguments`, if its caller has one, to the program.

# envhost_add_docker_suite(NAME PROGRAM container|compose) runs a suite over that kind of Docker.
function(envhost_add_docker_suite name program kind)
  add_dependencies(envhost_tests checkpoint_plugin docker_plugin pdf_plugin)
  add_test(NAME ${name}
    COMMAND "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/docker/run" ${kind} $<TARGET_FILE:${program}>
            ${suite_arguments})
  # The script ends a suite sooner than this, so that it can still clean up.
  set_tests_properties(${name} PROPERTIES TIMEOUT 960 SKIP_RETURN_CODE 77 COST 100 LABELS docker)
endfunction()

# envhost_add_e2b_suite(NAME PROGRAM served|stand-in|cloud...) adds NAME_KIND for each kind of E2B.
function(envhost_add_e2b_suite name program)
  add_dependencies(envhost_tests checkpoint_plugin docker_plugin e2b_plugin envhost)
  foreach(kind IN LISTS ARGN)
    add_test(NAME ${name}_${kind}
      COMMAND "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/e2b/run" ${kind} $<TARGET_FILE:${program}>
            ${suite_arguments})
    set_tests_properties(${name}_${kind} PROPERTIES
      TIMEOUT 960 SKIP_RETURN_CODE 77 COST 100 LABELS e2b)
  endforeach()
endfunction()

# envhost_add_kubernetes_suite(NAME PROGRAM attached|own [ARGUMENT...]) needs scripts/test-cluster up.
function(envhost_add_kubernetes_suite name program kind)
  add_dependencies(envhost_tests checkpoint_plugin kubernetes_plugin)
  add_test(NAME ${name}
    COMMAND "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/kubernetes/run" ${kind} $<TARGET_FILE:${program}>
            ${suite_arguments} ${ARGN})
  set_tests_properties(${name} PROPERTIES TIMEOUT 990 SKIP_RETURN_CODE 77 COST 100 LABELS kubernetes)
endfunction()

# envhost_add_confined_suite(NAME PROGRAM self|non-root...) adds NAME_WHO for each kind of user.
function(envhost_add_confined_suite name program)
  add_dependencies(envhost_tests checkpoint_plugin local_plugin pdf_plugin)
  foreach(who IN LISTS ARGN)
    add_test(NAME ${name}_${who}
      COMMAND "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/confined/run" ${who} "${PROJECT_BINARY_DIR}"
              $<TARGET_FILE:${program}>
            ${suite_arguments})
    set_tests_properties(${name}_${who} PROPERTIES TIMEOUT 960 SKIP_RETURN_CODE 77 LABELS confined)
  endforeach()
endfunction()
