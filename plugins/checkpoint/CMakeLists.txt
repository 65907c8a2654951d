pkg_check_modules(LIBDEFLATE REQUIRED IMPORTED_TARGET libdeflate)
pkg_check_modules(NETTLE REQUIRED IMPORTED_TARGET nettle)

envhost_sources(sources . capture history review store trees undo)
envhost_add_plugin(checkpoint ${sources})
target_include_directories(checkpoint_plugin PRIVATE .)
target_link_libraries(checkpoint_plugin PRIVATE
  envhost::paths envhost::wire envhost_git PkgConfig::LIBDEFLATE PkgConfig::NETTLE)
envhost_compile_quickly(checkpoint_plugin)
