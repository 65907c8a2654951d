# The backend suite over each bundled pipeline. A bundled backend must support all of it.
set(suite $<TARGET_FILE:envhost_conformance> --strict --timeout 300)
set(subset commands,files,environment,traits)

envhost_add_suite(backend_checkpoint_local local SETTINGS checkpoint_local.toml COMMAND ${suite})
envhost_add_suite(backend_local local SUBSET ${subset} SETTINGS local.toml COMMAND ${suite})
envhost_add_suite(backend_http http COMMAND "${support}/http/run" $<TARGET_FILE:envhost> ${suite})
envhost_add_suite(backend_docker docker COMMAND "${support}/docker/run" container ${suite})
envhost_add_suite(backend_e2b_stand-in e2b COMMAND "${support}/e2b/run" stand-in ${suite})

if(NOT ENVHOST_SANITIZERS)
  envhost_add_suite(backend_confined_non-root confined
    COMMAND "${support}/confined/run" non-root "${PROJECT_BINARY_DIR}" ${suite})
  envhost_add_suite(backend_confined_self confined SUBSET ${subset}
    COMMAND "${support}/confined/run" self "${PROJECT_BINARY_DIR}" ${suite})
  # Compose's stream is an exec, where a container of envhost's own has a socket.
  envhost_add_suite(backend_compose docker COMMAND "${support}/docker/run" compose ${suite})
  envhost_add_suite(backend_e2b_served e2b SUBSET ${subset}
    COMMAND "${support}/e2b/run" served ${suite})
  envhost_add_suite(backend_e2b_cloud e2b COMMAND "${support}/e2b/run" cloud ${suite})
  envhost_add_suite(backend_kubernetes cluster
    COMMAND "${support}/kubernetes/run" attached ${suite})
  # A pod takes a second or two to start, so only the tests of an environment's life get one each.
  envhost_add_suite(backend_kubernetes_own_pods cluster
    COMMAND "${support}/kubernetes/run" own ${suite} environment,traits)
endif()

# add_conformance_test_plugin(NAME SOURCE DEFINITIONS...) is for e2e/plugins/test_conformance.py.
add_custom_target(conformance_test_plugins)
add_dependencies(envhost_tests conformance_test_plugins)
function(add_conformance_test_plugin name source)
  envhost_add_plugin(${name} plugins/${source})
  target_compile_definitions(${name}_plugin PRIVATE PLUGIN_NAME="${name}" ${ARGN})
  target_compile_options(${name}_plugin PRIVATE -O0)
  target_link_libraries(${name}_plugin PRIVATE envhost::link)
  set_target_properties(${name}_plugin PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/test-lib/conformance")
  add_dependencies(conformance_test_plugins ${name}_plugin)
endfunction()

add_conformance_test_plugin(faulty faulty.cpp)
add_conformance_test_plugin(far_workspace elsewhere.cpp FOLDER_KEY="workspace")
add_conformance_test_plugin(no_workspace elsewhere.cpp FOLDER_KEY="home")
add_conformance_test_plugin(boastful elsewhere.cpp FOLDER_KEY="home" CLAIMS_TOO_MUCH)
add_conformance_test_plugin(mask mask.cpp)
