envhost_add_plugin(remote live_answer.cpp plugin.cpp server.cpp)
target_link_libraries(remote_plugin PRIVATE envhost_http_client)
envhost_precompile(remote_plugin)
