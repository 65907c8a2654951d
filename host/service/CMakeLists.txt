add_library(envhost_service STATIC
  catalogue.cpp
  contents.cpp
  copy_tree.cpp
  creation.cpp
  fleet.cpp
  in_parallel.cpp
  metrics.cpp
  private_server.cpp
  readiness.cpp
  remove_tree.cpp
  served_environment.cpp
  server_folder.cpp
  settings.cpp
  token.cpp
  warm_pool.cpp)
target_link_libraries(envhost_service PUBLIC envhost_core)
envhost_precompile(envhost_service)
