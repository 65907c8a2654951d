find_package(ZLIB REQUIRED)

envhost_sources(sources . cloud lease stream)
envhost_add_plugin(e2b ${sources})
target_include_directories(e2b_plugin PRIVATE .)
target_link_libraries(e2b_plugin PRIVATE envhost::link envhost::http ZLIB::ZLIB)
target_compile_definitions(e2b_plugin PRIVATE ZLIB_CONST)
add_dependencies(e2b_plugin envhost_guest)
envhost_compile_quickly(e2b_plugin)
