# find_package(envhost) defines envhost_add_plugin(), envhost::abi, envhost::sdk and the SDK's
# other targets.
if(CMAKE_VERSION VERSION_LESS 3.20)
  set(envhost_FOUND FALSE)
  set(envhost_NOT_FOUND_MESSAGE "envhost's SDK needs CMake 3.20 or later")
  return()
endif()
cmake_policy(VERSION 3.20...3.25)

# Where /lib is a link to /usr/lib, this file may have been found under /.
get_filename_component(envhost_PREFIX "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(envhost_PREFIX "${envhost_PREFIX}/../../.." ABSOLUTE)
set(envhost_PROGRAM "${envhost_PREFIX}/bin/envhost")

include("${CMAKE_CURRENT_LIST_DIR}/envhost-sdk.cmake")
envhost_define_sdk("${envhost_PREFIX}/include" "${envhost_PREFIX}/share/envhost/sdk")
