pkg_check_modules(NETTLE REQUIRED IMPORTED_TARGET nettle)

envhost_add_plugin(audit
  log_file.cpp
  plugin.cpp
  record.cpp
  redaction/command_output.cpp
  redaction/process_output.cpp
  redaction/secrets.cpp)
target_include_directories(audit_plugin PRIVATE .)
target_link_libraries(audit_plugin PRIVATE PkgConfig::NETTLE)
envhost_precompile(audit_plugin)
