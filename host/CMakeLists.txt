add_subdirectory(core)
add_subdirectory(service)
add_subdirectory(frontends/cli)
add_subdirectory(frontends/http)
add_subdirectory(frontends/mcp)

add_executable(envhost main.cpp)
target_link_libraries(envhost PRIVATE envhost_cli)
set_target_properties(envhost PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${ENVHOST_PROGRAM_DIR}")
