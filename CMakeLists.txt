cmake_minimum_required(VERSION 3.25)

include(cmake/envhost-sdk.cmake)
set(sdk_folders "${CMAKE_CURRENT_SOURCE_DIR}/sdk/include" "${CMAKE_CURRENT_SOURCE_DIR}/sdk")

# Inside another project, as through FetchContent, this is the plugin SDK and nothing else.
if(NOT CMAKE_CURRENT_SOURCE_DIR STREQUAL CMAKE_SOURCE_DIR)
  envhost_define_sdk(${sdk_folders})
  return()
endif()

option(ENVHOST_CHECK_PREREQUISITES "Under pip, first name all packages that are missing" ON)
if(SKBUILD AND ENVHOST_CHECK_PREREQUISITES)
  include(packaging/check_prerequisites.cmake)
endif()

project(envhost VERSION 0.1.0 LANGUAGES C CXX)

option(ENVHOST_BUILD_TESTS "Define the tests and benchmarks (target envhost_tests)" ON)
option(ENVHOST_GUEST_ONLY "Build only the SDK and the guest, as for another architecture" OFF)
option(ENVHOST_JOIN_SOURCES "Compile the sources of each folder as one unit" ON)
set(ENVHOST_SANITIZERS "" CACHE STRING "What to pass to -fsanitize=, like address,undefined")

include(cmake/toolchain.cmake)
envhost_define_sdk(${sdk_folders})
envhost_compile_sdk_as_own_code()

add_subdirectory(lib)
add_subdirectory(guest)
if(ENVHOST_GUEST_ONLY)
  return()
endif()
include(cmake/cross_guest.cmake)
add_subdirectory(host)
add_subdirectory(server)
add_subdirectory(plugins)
# The backend suite is installed too, as `envhost conformance`.
add_subdirectory(tests/conformance)
include(cmake/install.cmake)
include(packaging/deb.cmake)

if(ENVHOST_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests EXCLUDE_FROM_ALL)
endif()
