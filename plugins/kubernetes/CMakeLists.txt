add_subdirectory(api)

envhost_add_plugin(kubernetes
  plugin.cpp
  pod/lease.cpp
  pod/manifest.cpp
  pod/ownership.cpp
  pod/start.cpp
  pod/state.cpp
  stream/bridge_transport.cpp
  stream/run_in_pod.cpp)
target_link_libraries(kubernetes_plugin PRIVATE envhost_kubernetes_api envhost_http_client envhost_link)
add_dependencies(kubernetes_plugin envhost_guest)
envhost_precompile(kubernetes_plugin)
