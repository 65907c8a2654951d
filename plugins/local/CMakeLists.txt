envhost_add_plugin(local bubblewrap.cpp host_paths.cpp plugin.cpp view.cpp)
target_link_libraries(local_plugin PRIVATE envhost_link)
add_dependencies(local_plugin envhost_guest)
envhost_precompile(local_plugin)
