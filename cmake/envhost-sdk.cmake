# What a plugin's own project gets, from find_package and from FetchContent alike. The C++ parts are
# compiled there, and only if they are used, since its compiler and Boost may differ from envhost's.

# Defines envhost::NAME from the sources in the SDK's folder of that name.
function(_envhost_define_part source_dir name)
  file(GLOB sources CONFIGURE_DEPENDS "${source_dir}/${name}/*.cpp")
  add_library(envhost_${name} STATIC EXCLUDE_FROM_ALL ${sources})
  add_library(envhost::${name} ALIAS envhost_${name})
  target_link_libraries(envhost_${name} PUBLIC ${ARGN})
  _envhost_compile_for_plugins(envhost_${name})
endfunction()

function(_envhost_compile_for_plugins target)
  # The project's warnings are meant for its own code.
  set_target_properties(${target} PROPERTIES
    COMPILE_OPTIONS -w
    POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
endfunction()

# envhost_define_sdk(INCLUDE_DIR SOURCE_DIR) SOURCE_DIR holds boost_json.cpp, link/ and the rest.
function(envhost_define_sdk include_dir source_dir)
  if(NOT TARGET envhost_abi)
    add_library(envhost_abi INTERFACE)
    add_library(envhost::abi ALIAS envhost_abi)
    target_include_directories(envhost_abi SYSTEM INTERFACE "${include_dir}")
  endif()

  get_property(languages GLOBAL PROPERTY ENABLED_LANGUAGES)
  if(TARGET envhost_sdk OR NOT "CXX" IN_LIST languages)
    return()
  endif()
  find_package(Boost 1.81 CONFIG QUIET)
  if(NOT Boost_FOUND)
    message(STATUS "envhost: no Boost 1.81 or later, so no envhost::sdk and no envhost::link")
    return()
  endif()
  find_package(Threads REQUIRED)

  add_library(envhost_sdk STATIC EXCLUDE_FROM_ALL "${source_dir}/boost_json.cpp")
  add_library(envhost::sdk ALIAS envhost_sdk)
  target_compile_features(envhost_sdk PUBLIC cxx_std_20)
  target_include_directories(envhost_sdk SYSTEM INTERFACE "${source_dir}")
  target_link_libraries(envhost_sdk PUBLIC envhost::abi Boost::headers Threads::Threads)
  _envhost_compile_for_plugins(envhost_sdk)

  _envhost_define_part("${source_dir}" paths envhost::sdk)
  _envhost_define_part("${source_dir}" wire envhost::sdk)
  _envhost_define_part("${source_dir}" link envhost::wire)
  find_package(CURL 7.83 QUIET)
  if(CURL_FOUND)
    _envhost_define_part("${source_dir}" http envhost::sdk CURL::libcurl)
  endif()
endfunction()

# envhost_add_plugin(NAME SOURCES...) builds NAME.so as the target NAME_plugin, and installs it where
# an envhost of the same prefix looks. It links envhost::sdk if a source is C++, else envhost::abi.
function(envhost_add_plugin name)
  if(NOT ARGN)
    message(FATAL_ERROR "envhost_add_plugin(${name}) needs source files after the name")
  endif()
  set(cxx_sources ${ARGN})
  list(FILTER cxx_sources INCLUDE REGEX "\\.(C|cc|cpp|cxx|c\\+\\+)$")
  if(NOT cxx_sources)
    set(interface envhost::abi)
  elseif(TARGET envhost::sdk)
    set(interface envhost::sdk)
  else()
    message(FATAL_ERROR "The plugin ${name} has C++ sources. That needs CXX among the languages of "
                        "project(), and the headers of Boost 1.81 or later (on Debian 12, libboost1.81-dev).")
  endif()

  add_library(${name}_plugin MODULE ${ARGN})
  # Hidden visibility alone still exports templates from Boost and the standard library.
  target_link_options(${name}_plugin PRIVATE
    "SHELL:-Xlinker \"--version-script=${CMAKE_CURRENT_FUNCTION_LIST_DIR}/plugin.map\"")
  target_link_libraries(${name}_plugin PRIVATE ${interface})
  set_target_properties(${name}_plugin PROPERTIES
    PREFIX "" OUTPUT_NAME ${name}
    C_VISIBILITY_PRESET hidden CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  install(TARGETS ${name}_plugin LIBRARY DESTINATION lib/envhost/plugins)
endfunction()
