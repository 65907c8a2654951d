pkg_check_modules(TEST_LIBARCHIVE REQUIRED IMPORTED_TARGET libarchive)

envhost_add_test_program(backend_test
  archives_test.cpp commands_test.cpp details_test.cpp environment_test.cpp files_test.cpp
  folders_test.cpp processes_test.cpp search_test.cpp shells_test.cpp watches_test.cpp)
target_link_libraries(backend_test PRIVATE envhost_test_support PkgConfig::TEST_LIBARCHIVE)
add_dependencies(backend_test checkpoint_plugin local_plugin pdf_plugin)

# The suite runs once for each NAME.toml listed here.
foreach(pipeline local checkpoint_local)
  add_test(NAME backend_${pipeline} COMMAND backend_test)
  set_tests_properties(backend_${pipeline} PROPERTIES TIMEOUT 900
    ENVIRONMENT "ENVHOST_TEST_SETTINGS=${CMAKE_CURRENT_SOURCE_DIR}/${pipeline}.toml")
endforeach()

add_dependencies(backend_test envhost remote_plugin)
add_test(NAME backend_http
  COMMAND "${PROJECT_SOURCE_DIR}/tests/support/http/run" $<TARGET_FILE:envhost>
          $<TARGET_FILE:backend_test>)
# The script ends the suite sooner than this, so that it can still clean up.
set_tests_properties(backend_http PROPERTIES TIMEOUT 960)

envhost_add_docker_suite(backend_docker backend_test container)
envhost_add_e2b_suite(backend_e2b backend_test stand-in)
if(NOT ENVHOST_SANITIZERS)
  envhost_add_confined_suite(backend_confined backend_test self non-root)
  envhost_add_docker_suite(backend_compose backend_test compose)
  envhost_add_e2b_suite(backend_e2b backend_test served cloud)
endif()

envhost_add_test_program(demultiplexer_test demultiplexer_test.cpp)
target_include_directories(demultiplexer_test PRIVATE "${PROJECT_SOURCE_DIR}/plugins/docker")
add_test(NAME docker_demultiplexer COMMAND demultiplexer_test)
