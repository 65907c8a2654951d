# Each of these is built as a third party's plugin is, with envhost_add_plugin and the SDK alone.
find_package(CURL 7.83 REQUIRED)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${ENVHOST_PLUGIN_DIR}")

add_subdirectory(audit)
add_subdirectory(checkpoint)
add_subdirectory(derive)
add_subdirectory(docker)
add_subdirectory(e2b)
add_subdirectory(kubernetes)
add_subdirectory(local)
add_subdirectory(pdf)
add_subdirectory(policy)
add_subdirectory(remote)
