pkg_check_modules(LIBARCHIVE REQUIRED IMPORTED_TARGET libarchive)

envhost_add_plugin(docker
  container/archive_filter.cpp
  container/compose_command.cpp
  container/compose_guards.cpp
  container/compose_project.cpp
  container/compose_service.cpp
  container/container_spec.cpp
  container/deferred_removal.cpp
  container/direct_socket.cpp
  container/guard_mounts.cpp
  container/guest_program.cpp
  container/launcher.cpp
  container/own_container.cpp
  container/ownership.cpp
  container/ports.cpp
  container/service_place.cpp
  container/site.cpp
  container/workspace_copy.cpp
  engine/client_config.cpp
  engine/connection.cpp
  engine/container.cpp
  engine/endpoint.cpp
  engine/engine.cpp
  engine/exec_stream.cpp
  engine/image.cpp
  engine/ssh_tunnel.cpp
  plugin.cpp)
target_include_directories(docker_plugin PRIVATE .)
target_link_libraries(docker_plugin PRIVATE envhost_link envhost_http_client PkgConfig::LIBARCHIVE)
add_dependencies(docker_plugin envhost_guest)
envhost_precompile(docker_plugin)
