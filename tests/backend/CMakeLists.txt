pkg_check_modules(TEST_LIBARCHIVE REQUIRED IMPORTED_TARGET libarchive)

envhost_add_test_program(backend_test
  archives_test.cpp commands_test.cpp environment_test.cpp files_test.cpp folders_test.cpp
  processes_test.cpp search_test.cpp shells_test.cpp)
target_link_libraries(backend_test PRIVATE envhost_test_support PkgConfig::TEST_LIBARCHIVE)
add_dependencies(backend_test checkpoint_plugin local_plugin pdf_plugin)

# The suite runs once for each NAME.toml listed here.
foreach(pipeline local checkpoint_local)
  add_test(NAME backend_${pipeline} COMMAND backend_test)
  set_tests_properties(backend_${pipeline} PROPERTIES TIMEOUT 900
    ENVIRONMENT "ENVHOST_TEST_SETTINGS=${CMAKE_CURRENT_SOURCE_DIR}/${pipeline}.toml")
endforeach()
