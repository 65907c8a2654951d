add_library(envhost_test_machine STATIC machine.cpp)
target_include_directories(envhost_test_machine PUBLIC ..)
target_link_libraries(envhost_test_machine PUBLIC envhost_sdk)

add_library(envhost_test_support STATIC reply.cpp shorthands.cpp test_environment.cpp)
target_compile_options(envhost_test_support PRIVATE -O0)
target_link_libraries(envhost_test_support PUBLIC envhost_test_machine PRIVATE envhost_core)

# envhost_add_docker_suite(NAME PROGRAM container|compose) runs a suite over that kind of Docker.
function(envhost_add_docker_suite name program kind)
  add_dependencies(${program} checkpoint_plugin docker_plugin pdf_plugin)
  add_test(NAME ${name}
    COMMAND "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/docker/run" ${kind} $<TARGET_FILE:${program}>)
  # The script ends a suite sooner than this, so that it can still clean up.
  set_tests_properties(${name} PROPERTIES TIMEOUT 960 SKIP_RETURN_CODE 77 COST 100 LABELS docker)
endfunction()

# envhost_add_e2b_suite(NAME PROGRAM served|stand-in|cloud...) adds NAME_KIND for each kind of E2B.
function(envhost_add_e2b_suite name program)
  add_dependencies(${program} checkpoint_plugin docker_plugin e2b_plugin envhost)
  foreach(kind IN LISTS ARGN)
    add_test(NAME ${name}_${kind}
      COMMAND "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/e2b/run" ${kind} $<TARGET_FILE:${program}>)
    set_tests_properties(${name}_${kind} PROPERTIES
      TIMEOUT 960 SKIP_RETURN_CODE 77 COST 100 LABELS e2b)
  endforeach()
endfunction()

# envhost_add_confined_suite(NAME PROGRAM self|non-root...) adds NAME_WHO for each kind of user.
function(envhost_add_confined_suite name program)
  add_dependencies(${program} checkpoint_plugin local_plugin pdf_plugin)
  foreach(who IN LISTS ARGN)
    add_test(NAME ${name}_${who}
      COMMAND "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/confined/run" ${who} "${PROJECT_BINARY_DIR}"
              $<TARGET_FILE:${program}>)
    set_tests_properties(${name}_${who} PROPERTIES TIMEOUT 960 SKIP_RETURN_CODE 77 LABELS confined)
  endforeach()
endfunction()
