envhost_add_plugin(pdf extraction.cpp plugin.cpp)
target_link_libraries(pdf_plugin PRIVATE envhost_link)
envhost_precompile(pdf_plugin)
