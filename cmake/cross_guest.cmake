# Builds envhost-guest-arm64 as well, where the cross compiler and arm64's libraries are installed.
find_program(ARM64_CXX aarch64-linux-gnu-g++)
set(ENVHOST_ARM64_LIBRARIES /usr/lib/aarch64-linux-gnu CACHE PATH "Holds arm64's static libraries")
set(arm64_libraries "${ENVHOST_ARM64_LIBRARIES}")

if(ARM64_CXX AND EXISTS ${arm64_libraries}/libarchive.a AND EXISTS ${arm64_libraries}/libre2.a
   AND EXISTS ${arm64_libraries}/libz.a AND NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64"
   AND NOT ENVHOST_SANITIZERS)
  include(ExternalProject)
  ExternalProject_Add(envhost_guest_arm64
    SOURCE_DIR "${PROJECT_SOURCE_DIR}"
    BINARY_DIR "${PROJECT_BINARY_DIR}/arm64"
    CMAKE_ARGS
      -DCMAKE_BUILD_TYPE=Release -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64
      -DCMAKE_CXX_COMPILER=${ARM64_CXX} -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc
      -DCMAKE_DISABLE_FIND_PACKAGE_CURL=ON
      -DCMAKE_LIBRARY_PATH=${arm64_libraries} -DBoost_DIR=${Boost_DIR} -DENVHOST_GUEST_ONLY=ON
    BUILD_COMMAND ${CMAKE_COMMAND} --build . --target envhost_guest
    BUILD_ALWAYS ON
    INSTALL_COMMAND ${CMAKE_COMMAND} -E copy_if_different
      lib/envhost/envhost-guest "${ENVHOST_GUEST_DIR}/envhost-guest-arm64")
else()
  message(STATUS "No extra arm64 guest; docs/reference/docker.md lists the packages that it needs")
endif()
