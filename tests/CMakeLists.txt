find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS unit_test_framework)

# Builds everything that CTest runs.
add_custom_target(envhost_tests)

add_library(envhost_test_main STATIC main.cpp)
target_include_directories(envhost_test_main PUBLIC .)
target_link_libraries(envhost_test_main PUBLIC Boost::unit_test_framework envhost_sdk)

envhost_make_precompiled(envhost_test_precompiled <boost/test/unit_test.hpp>)
target_compile_options(envhost_test_precompiled PRIVATE -O0)
target_link_libraries(envhost_test_precompiled PRIVATE Boost::unit_test_framework)

# envhost_add_test_program(NAME SOURCES...) builds a Boost.Test program. Optimising the tests
# themselves would only slow the build.
function(envhost_add_test_program name)
  add_executable(${name} ${ARGN})
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PRIVATE envhost_test_main)
  envhost_precompile(${name} envhost_test_precompiled)
  add_dependencies(envhost_tests ${name})
endfunction()

add_subdirectory(support)
add_subdirectory(audit)
add_subdirectory(backend)
add_subdirectory(bench)
add_subdirectory(checkpoint)
add_subdirectory(e2b)
add_subdirectory(policy)
add_subdirectory(sdk)

# For host/ alone: a file that uses one of these misses the compiler cache in a new checkout.
# support/machine.hpp finds the same folders at run time.
set_property(DIRECTORY PROPERTY COMPILE_DEFINITIONS
  ENVHOST_PROGRAM_DIR="${ENVHOST_PROGRAM_DIR}"
  ENVHOST_GUEST_DIR="${ENVHOST_GUEST_DIR}"
  ENVHOST_PLUGIN_DIR="${ENVHOST_PLUGIN_DIR}")
add_subdirectory(host)
set_property(DIRECTORY PROPERTY COMPILE_DEFINITIONS)
