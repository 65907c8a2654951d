add_library(envhost_e2b STATIC
  access.cpp
  api.cpp
  connect_rpc.cpp
  creation_routes.cpp
  file_routes.cpp
  filesystem_methods.cpp
  life_routes.cpp
  listing_routes.cpp
  multipart.cpp
  process_events.cpp
  process_methods.cpp
  sandbox.cpp
  sandboxes.cpp
  snapshots.cpp
  visit.cpp
  watch_methods.cpp)
target_link_libraries(envhost_e2b PUBLIC envhost_http PRIVATE "${STATIC_Z}")
envhost_precompile(envhost_e2b)
