add_subdirectory(core)
add_subdirectory(mcp)
add_subdirectory(service)
