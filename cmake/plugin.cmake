# envhost_add_plugin(NAME SOURCES...) builds NAME.so as the target NAME_plugin.
function(envhost_add_plugin name)
  add_library(${name}_plugin MODULE ${ARGN})
  target_link_libraries(${name}_plugin PRIVATE envhost_sdk)
  # Hidden visibility alone still exports templates from Boost and the standard library.
  target_link_options(${name}_plugin PRIVATE
    "LINKER:--version-script=${CMAKE_CURRENT_FUNCTION_LIST_DIR}/plugin.map")
  set_target_properties(${name}_plugin PROPERTIES
    PREFIX "" OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY "${ENVHOST_PLUGIN_DIR}")
endfunction()
