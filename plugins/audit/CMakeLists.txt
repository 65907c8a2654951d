pkg_check_modules(NETTLE REQUIRED IMPORTED_TARGET nettle)

envhost_sources(sources . redaction)
envhost_add_plugin(audit ${sources})
target_include_directories(audit_plugin PRIVATE .)
target_link_libraries(audit_plugin PRIVATE PkgConfig::NETTLE)
envhost_compile_quickly(audit_plugin)
