pkg_check_modules(SECCOMP REQUIRED IMPORTED_TARGET libseccomp)

envhost_sources(sources .)
envhost_add_plugin(local ${sources})
target_link_libraries(local_plugin PRIVATE envhost::link PkgConfig::SECCOMP)
add_dependencies(local_plugin envhost_guest)
envhost_compile_quickly(local_plugin)
