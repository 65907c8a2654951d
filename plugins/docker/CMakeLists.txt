pkg_check_modules(LIBARCHIVE REQUIRED IMPORTED_TARGET libarchive)
pkg_check_modules(NETTLE REQUIRED IMPORTED_TARGET nettle)

envhost_sources(sources . container engine)
envhost_add_plugin(docker ${sources})
target_include_directories(docker_plugin PRIVATE .)
target_link_libraries(docker_plugin PRIVATE
  envhost::link envhost::http envhost_git PkgConfig::LIBARCHIVE PkgConfig::NETTLE)
add_dependencies(docker_plugin envhost_guest)
envhost_compile_quickly(docker_plugin)
