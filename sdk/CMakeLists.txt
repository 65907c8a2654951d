# The headers that a plugin includes, and Boost.JSON for them.
add_library(envhost_sdk STATIC boost_json.cpp)
target_include_directories(envhost_sdk PUBLIC include)
target_compile_definitions(envhost_sdk PUBLIC ENVHOST_VERSION="${PROJECT_VERSION}")
target_link_libraries(envhost_sdk PUBLIC Boost::headers Threads::Threads)

envhost_make_precompiled(envhost_precompiled)

add_subdirectory(paths)
add_subdirectory(wire)
add_subdirectory(guest)
add_subdirectory(link)
if(NOT ENVHOST_GUEST_ONLY)
  add_subdirectory(http)
endif()
