find_package(OpenSSL 3 REQUIRED)
find_package(ZLIB REQUIRED)

include(ui/embed.cmake)

# All but main, so that tests can link it.
envhost_sources(sources api e2b_api fleet http ui)
add_library(envhost_server_parts STATIC ${sources})
target_link_libraries(envhost_server_parts PUBLIC
  envhost_cli envhost_mcp envhost_page_files envhost_trees OpenSSL::SSL ZLIB::ZLIB)
envhost_compile_quickly(envhost_server_parts)

add_executable(envhost_server main.cpp)
target_link_libraries(envhost_server PRIVATE envhost_server_parts)
set_target_properties(envhost_server PROPERTIES
  OUTPUT_NAME envhost-server RUNTIME_OUTPUT_DIRECTORY "${ENVHOST_GUEST_DIR}")
envhost_compile_quickly(envhost_server)
add_dependencies(envhost envhost_server)
