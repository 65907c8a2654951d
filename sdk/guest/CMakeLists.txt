find_library(STATIC_ARCHIVE libarchive.a REQUIRED)
find_library(STATIC_RE2 libre2.a REQUIRED)
find_library(STATIC_Z libz.a REQUIRED)

# All but main, so that tests can link it.
add_library(envhost_guest_parts STATIC
  accounts.cpp
  operations.cpp
  session.cpp
  archive/export_archive.cpp
  archive/import_archive.cpp
  archive/merge.cpp
  files/attributes.cpp
  files/directory.cpp
  files/distant_move.cpp
  files/folder_operations.cpp
  files/list_files.cpp
  files/path_walk.cpp
  files/read_file.cpp
  files/staged_file.cpp
  files/text_edit.cpp
  files/text_encoding.cpp
  files/workspace.cpp
  files/workspace_view.cpp
  files/write_file.cpp
  process/background_process.cpp
  process/descendants.cpp
  process/execute_command.cpp
  process/fd_passing.cpp
  process/job.cpp
  process/keeper_main.cpp
  process/keeper_pool.cpp
  process/lasting_shell.cpp
  process/launch.cpp
  process/output_capture.cpp
  process/output_log.cpp
  process/pace.cpp
  process/pipes.cpp
  process/process_operations.cpp
  process/process_table.cpp
  process/shell_table.cpp
  search/ignore_rules.cpp
  search/line_matcher.cpp
  search/search_operations.cpp
  search/source_walker.cpp
  server/bridge.cpp
  server/mailbox.cpp
  server/relay.cpp
  server/rendezvous.cpp
  server/served_call.cpp
  server/stream_server.cpp
  snapshot/capture_rules.cpp
  snapshot/file_stamp.cpp
  snapshot/look.cpp
  snapshot/snapshot_operations.cpp
  snapshot/tracked_tree.cpp
  snapshot/tracker.cpp
  snapshot/watcher.cpp
  watch/folder_watch.cpp
  watch/watch_operations.cpp
  watch/watch_table.cpp)
target_link_libraries(envhost_guest_parts PUBLIC
  envhost_paths envhost_wire "${STATIC_ARCHIVE}" "${STATIC_RE2}" "${STATIC_Z}")

add_executable(envhost_guest main.cpp)
target_link_libraries(envhost_guest PRIVATE envhost_guest_parts)
set_target_properties(envhost_guest PROPERTIES
  OUTPUT_NAME envhost-guest RUNTIME_OUTPUT_DIRECTORY "${ENVHOST_GUEST_DIR}")
# It must run in an image that has nothing installed. The sanitizers cannot be linked that way.
if(NOT ENVHOST_SANITIZERS)
  target_link_options(envhost_guest PRIVATE -static $<$<CONFIG:Release>:-s>)
endif()
envhost_precompile(envhost_guest_parts)
