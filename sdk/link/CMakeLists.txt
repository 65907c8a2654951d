add_library(envhost_link STATIC
  child_process.cpp
  connection.cpp
  exchange.cpp
  guest_backend.cpp
  guest_file.cpp
  guest_installer.cpp
  host_identity.cpp
  program_transport.cpp
  protected_files.cpp
  remembered_id.cpp
  run_program.cpp
  stream_watch.cpp
  transport.cpp)
target_link_libraries(envhost_link PUBLIC envhost_wire)
envhost_precompile(envhost_link)
