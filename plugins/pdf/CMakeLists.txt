envhost_sources(sources .)
envhost_add_plugin(pdf ${sources})
target_link_libraries(pdf_plugin PRIVATE envhost::link)
envhost_compile_quickly(pdf_plugin)
