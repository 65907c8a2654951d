pkg_check_modules(TEST_LIBARCHIVE REQUIRED IMPORTED_TARGET libarchive)

envhost_add_test_program(checkpoint_test
  capture_test.cpp history_test.cpp property_test.cpp store_test.cpp)
target_link_libraries(checkpoint_test PRIVATE envhost_test_support PkgConfig::TEST_LIBARCHIVE)
add_dependencies(checkpoint_test checkpoint_plugin local_plugin)

# The suite runs once for each NAME.toml listed here.
foreach(pipeline local_watch local_scan)
  add_test(NAME checkpoint_${pipeline} COMMAND checkpoint_test)
  set_tests_properties(checkpoint_${pipeline} PROPERTIES TIMEOUT 900
    ENVIRONMENT "ENVHOST_TEST_SETTINGS=${CMAKE_CURRENT_SOURCE_DIR}/${pipeline}.toml")
endforeach()

if(NOT ENVHOST_SANITIZERS)
  envhost_add_confined_suite(checkpoint_confined checkpoint_test non-root)
  envhost_add_docker_suite(checkpoint_docker checkpoint_test container)
  envhost_add_docker_suite(checkpoint_compose checkpoint_test compose)
  envhost_add_e2b_suite(checkpoint_e2b checkpoint_test served stand-in cloud)
  envhost_add_kubernetes_suite(checkpoint_kubernetes checkpoint_test attached)
endif()
