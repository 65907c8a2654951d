cmake_minimum_required(VERSION 3.25)
project(envhost VERSION 0.1.0 LANGUAGES C CXX)

option(ENVHOST_BUILD_TESTS "Define the tests and benchmarks (target envhost_tests)" ON)
option(ENVHOST_GUEST_ONLY "Build only the SDK and the guest, as for another architecture" OFF)
set(ENVHOST_SANITIZERS "" CACHE STRING "What to pass to -fsanitize=, like address,undefined")

include(cmake/toolchain.cmake)
include(cmake/plugin.cmake)

add_subdirectory(sdk)
if(ENVHOST_GUEST_ONLY)
  return()
endif()
include(cmake/cross_guest.cmake)
add_subdirectory(host)
add_subdirectory(plugins)

if(ENVHOST_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests EXCLUDE_FROM_ALL)
endif()
