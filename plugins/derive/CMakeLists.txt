envhost_add_plugin(derive command_transport.cpp plugin.cpp shell.cpp)
target_link_libraries(derive_plugin PRIVATE envhost_link)
add_dependencies(derive_plugin envhost_guest)
envhost_precompile(derive_plugin)
