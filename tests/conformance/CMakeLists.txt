include(${PROJECT_SOURCE_DIR}/cmake/boost_test.cmake)
pkg_check_modules(SUITE_LIBARCHIVE REQUIRED IMPORTED_TARGET libarchive)

envhost_make_precompiled(envhost_test_precompiled <boost/test/unit_test.hpp>)
target_compile_options(envhost_test_precompiled PRIVATE -O0)
target_link_libraries(envhost_test_precompiled PRIVATE Boost::unit_test_framework)

# envhost_compile_as_test(TARGET) gives it Boost.Test. Optimising tests would only slow the build.
function(envhost_compile_as_test target)
  target_compile_options(${target} PRIVATE -O0)
  target_link_libraries(${target} PRIVATE Boost::unit_test_framework)
  envhost_compile_quickly(${target} envhost_test_precompiled)
endfunction()

# The project's other suites and its benchmarks use these two as well.
add_library(envhost_test_machine STATIC fixture/machine.cpp)
target_include_directories(envhost_test_machine PUBLIC ../..)
target_link_libraries(envhost_test_machine PUBLIC envhost::sdk)
envhost_compile_as_test(envhost_test_machine)

add_library(envhost_test_support STATIC
  fixture/journal.cpp fixture/reply.cpp fixture/scratch.cpp
  fixture/subject.cpp fixture/test_environment.cpp)
target_link_libraries(envhost_test_support PUBLIC envhost_test_machine PRIVATE envhost_core)
envhost_compile_as_test(envhost_test_support)

envhost_sources(sources . suite)
add_executable(envhost_conformance main.cpp ${sources})
target_link_libraries(envhost_conformance PRIVATE envhost_test_support PkgConfig::SUITE_LIBARCHIVE)
envhost_compile_as_test(envhost_conformance)
set_target_properties(envhost_conformance PROPERTIES
  OUTPUT_NAME envhost-conformance RUNTIME_OUTPUT_DIRECTORY "${ENVHOST_GUEST_DIR}")
