# The suite itself is in host/conformance. A bundled backend must support all of it.
set(suite_arguments --strict --timeout 300)
add_dependencies(envhost_tests
  checkpoint_plugin envhost envhost_conformance local_plugin pdf_plugin remote_plugin)

# The suite runs once for each NAME.toml listed here.
foreach(pipeline local checkpoint_local)
  add_test(NAME backend_${pipeline} COMMAND envhost_conformance ${suite_arguments})
  set_tests_properties(backend_${pipeline} PROPERTIES TIMEOUT 900
    ENVIRONMENT "ENVHOST_TEST_SETTINGS=${CMAKE_CURRENT_SOURCE_DIR}/${pipeline}.toml")
endforeach()

add_test(NAME backend_http
  COMMAND "${PROJECT_SOURCE_DIR}/tests/support/http/run" $<TARGET_FILE:envhost>
          $<TARGET_FILE:envhost_conformance> ${suite_arguments})
# The script ends the suite sooner than this, so that it can still clean up.
set_tests_properties(backend_http PROPERTIES TIMEOUT 960)

envhost_add_docker_suite(backend_docker envhost_conformance container)
envhost_add_e2b_suite(backend_e2b envhost_conformance stand-in)
if(NOT ENVHOST_SANITIZERS)
  envhost_add_confined_suite(backend_confined envhost_conformance self non-root)
  envhost_add_docker_suite(backend_compose envhost_conformance compose)
  envhost_add_e2b_suite(backend_e2b envhost_conformance served cloud)
  envhost_add_kubernetes_suite(backend_kubernetes envhost_conformance attached)
  # A pod takes a second or two to start, so only the tests of an environment's life get one each.
  envhost_add_kubernetes_suite(backend_kubernetes_own_pods envhost_conformance own environment)
endif()

envhost_add_test_program(demultiplexer_test demultiplexer_test.cpp)
target_include_directories(demultiplexer_test PRIVATE "${PROJECT_SOURCE_DIR}/plugins/docker")
add_test(NAME docker_demultiplexer COMMAND demultiplexer_test)

# add_conformance_test_plugin(NAME SOURCE DEFINITIONS...) is for interop/test_conformance.py.
add_custom_target(conformance_test_plugins)
add_dependencies(envhost_tests conformance_test_plugins)
function(add_conformance_test_plugin name source)
  envhost_add_plugin(${name} plugins/${source})
  target_compile_definitions(${name}_plugin PRIVATE PLUGIN_NAME="${name}" ${ARGN})
  target_compile_options(${name}_plugin PRIVATE -O0)
  target_link_libraries(${name}_plugin PRIVATE envhost_link)
  set_target_properties(${name}_plugin PROPERTIES LIBRARY_OUTPUT_DIRECTORY plugins)
  add_dependencies(conformance_test_plugins ${name}_plugin)
endfunction()

add_conformance_test_plugin(faulty faulty.cpp)
add_conformance_test_plugin(far_workspace elsewhere.cpp FOLDER_KEY="workspace")
add_conformance_test_plugin(no_workspace elsewhere.cpp FOLDER_KEY="home")
