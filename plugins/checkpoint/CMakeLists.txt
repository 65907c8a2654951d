pkg_check_modules(LIBGIT2 REQUIRED libgit2)
pkg_check_modules(LIBDEFLATE REQUIRED IMPORTED_TARGET libdeflate)
pkg_check_modules(NETTLE REQUIRED IMPORTED_TARGET nettle)

envhost_add_plugin(checkpoint
  history/budget.cpp
  history/capturer.cpp
  history/concealment.cpp
  history/history.cpp
  history/mirror.cpp
  history/patch.cpp
  history/recorder.cpp
  history/restorer.cpp
  history/sandbox_guard.cpp
  history/timeline.cpp
  history/tree_diff.cpp
  plugin.cpp
  settings.cpp
  store/commit_format.cpp
  store/disk.cpp
  store/layout.cpp
  store/libgit2.cpp
  store/log.cpp
  store/object_database.cpp
  store/object_id.cpp
  store/object_reader.cpp
  store/object_writer.cpp
  store/pack.cpp
  store/store.cpp
  store/sweep.cpp
  store/tree_format.cpp)
target_include_directories(checkpoint_plugin PRIVATE .)
target_include_directories(checkpoint_plugin SYSTEM PRIVATE ${LIBGIT2_INCLUDE_DIRS})
target_link_libraries(checkpoint_plugin PRIVATE
  envhost_paths envhost_wire ${CMAKE_DL_LIBS} PkgConfig::LIBDEFLATE PkgConfig::NETTLE)
envhost_precompile(checkpoint_plugin)
