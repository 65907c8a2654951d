pkg_check_modules(TEST_LIBARCHIVE REQUIRED IMPORTED_TARGET libarchive)

envhost_add_test_program(checkpoint_test
  capture_test.cpp history_test.cpp property_test.cpp store_test.cpp)
target_link_libraries(checkpoint_test PRIVATE envhost_test_support PkgConfig::TEST_LIBARCHIVE)
add_dependencies(checkpoint_test checkpoint_plugin local_plugin)

set(suite $<TARGET_FILE:checkpoint_test>)
envhost_add_suite(checkpoint_local_watch local SETTINGS local_watch.toml COMMAND ${suite})
envhost_add_suite(checkpoint_local_scan local SETTINGS local_scan.toml COMMAND ${suite})

if(NOT ENVHOST_SANITIZERS)
  set(subset SUBSET --run_test=history)
  envhost_add_suite(checkpoint_confined_non-root confined ${subset}
    COMMAND "${support}/confined/run" non-root "${PROJECT_BINARY_DIR}" ${suite})
  envhost_add_suite(checkpoint_docker docker COMMAND "${support}/docker/run" container ${suite})
  envhost_add_suite(checkpoint_compose docker ${subset}
    COMMAND "${support}/docker/run" compose ${suite})
  envhost_add_suite(checkpoint_e2b_stand-in e2b COMMAND "${support}/e2b/run" stand-in ${suite})
  envhost_add_suite(checkpoint_e2b_served e2b ${subset} COMMAND "${support}/e2b/run" served ${suite})
  envhost_add_suite(checkpoint_e2b_cloud e2b COMMAND "${support}/e2b/run" cloud ${suite})
  envhost_add_suite(checkpoint_kubernetes cluster
    COMMAND "${support}/kubernetes/run" attached ${suite})
endif()
