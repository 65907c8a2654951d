add_library(shell_only MODULE shell_only.cpp)
target_link_libraries(shell_only PRIVATE envhost::link)
envhost_compile_quickly(shell_only)
set_target_properties(shell_only PROPERTIES
  PREFIX "" LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/test-lib/derive")
add_dependencies(shell_only derive_plugin)
add_dependencies(envhost_tests shell_only)

# This backend starts each command in the workspace, so only as root can it run one in a shut workspace.
add_test(NAME checkpoint_derived
  COMMAND checkpoint_test "--run_test=!capture/a_workspace_that_a_step_shut_is_opened_again")
set_tests_properties(checkpoint_derived PROPERTIES LABELS derived TIMEOUT 900 ENVIRONMENT
  "ENVHOST_TEST_SETTINGS=${CMAKE_CURRENT_SOURCE_DIR}/settings.toml;ENVHOST_TEST_SEEDS=1;ENVHOST_TEST_STEPS=40;ENVHOST_PLUGIN_PATH=$<TARGET_FILE_DIR:shell_only>")
