include(${PROJECT_SOURCE_DIR}/cmake/boost_test.cmake)

# Builds everything that CTest runs.
add_custom_target(envhost_tests)

add_library(envhost_test_main OBJECT unit/main.cpp)
target_include_directories(envhost_test_main PUBLIC .)
target_link_libraries(envhost_test_main PUBLIC Boost::unit_test_framework envhost::sdk)

# envhost_add_test_program(NAME SOURCES...) builds a Boost.Test program.
function(envhost_add_test_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE envhost_test_main)
  envhost_compile_as_test(${name})
  add_dependencies(envhost_tests ${name})
endfunction()

add_subdirectory(support)
add_subdirectory(unit)
add_subdirectory(conformance/pipelines)
add_subdirectory(conformance/checkpoint)
add_subdirectory(conformance/derive)
add_subdirectory(bench)
add_subdirectory(fuzz)
add_subdirectory(../examples/plugins examples)
