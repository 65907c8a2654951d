find_package(ZLIB REQUIRED)

envhost_add_plugin(e2b
  cloud/control_plane.cpp
  cloud/envd.cpp
  cloud/upload.cpp
  lease/lease.cpp
  stream/launch.cpp
  stream/probe.cpp
  stream/relay_transport.cpp
  plugin.cpp)
target_include_directories(e2b_plugin PRIVATE .)
target_compile_definitions(e2b_plugin PRIVATE ZLIB_CONST)
target_link_libraries(e2b_plugin PRIVATE envhost_link envhost_http_client ZLIB::ZLIB)
add_dependencies(e2b_plugin envhost_guest)
envhost_precompile(e2b_plugin)
