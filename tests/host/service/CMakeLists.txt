set(service "${PROJECT_SOURCE_DIR}/host/service")

envhost_add_test_program(folder_tree_tests
  folder_tree_test.cpp "${service}/copy_tree.cpp" "${service}/remove_tree.cpp")
target_include_directories(folder_tree_tests PRIVATE "${service}")
target_link_libraries(folder_tree_tests PRIVATE envhost_sdk)
add_test(NAME folder_tree COMMAND folder_tree_tests)
