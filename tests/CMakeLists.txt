# As for the conformance suite, whose precompiled header these share.
set(Boost_USE_STATIC_LIBS ON)
find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS unit_test_framework)

# Builds everything that CTest runs.
add_custom_target(envhost_tests)

add_library(envhost_test_main OBJECT main.cpp)
target_include_directories(envhost_test_main PUBLIC .)
target_link_libraries(envhost_test_main PUBLIC Boost::unit_test_framework envhost_sdk)

# envhost_add_test_program(NAME SOURCES...) builds a Boost.Test program.
function(envhost_add_test_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE envhost_test_main)
  envhost_compile_as_test(${name})
  add_dependencies(envhost_tests ${name})
endfunction()

add_subdirectory(support)
add_subdirectory(abi)
add_subdirectory(audit)
add_subdirectory(backend)
add_subdirectory(bench)
add_subdirectory(checkpoint)
add_subdirectory(derive)
add_subdirectory(e2b)
add_subdirectory(fuzz)
add_subdirectory(kubernetes_api)
add_subdirectory(policy)
add_subdirectory(sdk)
add_subdirectory(../examples/plugins examples)

# For host/ alone: a file that uses one of these misses the compiler cache in a new checkout.
# conformance/fixture/machine.hpp finds the same folders at run time.
set_property(DIRECTORY APPEND PROPERTY COMPILE_DEFINITIONS
  ENVHOST_PROGRAM_DIR="${ENVHOST_PROGRAM_DIR}"
  ENVHOST_GUEST_DIR="${ENVHOST_GUEST_DIR}"
  ENVHOST_PLUGIN_DIR="${ENVHOST_PLUGIN_DIR}")
add_subdirectory(host)
set_property(DIRECTORY PROPERTY COMPILE_DEFINITIONS)
