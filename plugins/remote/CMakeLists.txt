envhost_sources(sources .)
envhost_add_plugin(remote ${sources})
target_link_libraries(remote_plugin PRIVATE envhost::http envhost::link)
envhost_compile_quickly(remote_plugin)
