pkg_check_modules(NETTLE REQUIRED IMPORTED_TARGET nettle)
pkg_check_modules(YAML_CPP REQUIRED IMPORTED_TARGET yaml-cpp)

# The client of the API is a library, so that tests can link it.
envhost_sources(sources api)
add_library(envhost_kubernetes_api STATIC ${sources})
target_include_directories(envhost_kubernetes_api PUBLIC .)
target_link_libraries(envhost_kubernetes_api
  PUBLIC envhost::http envhost::link
  PRIVATE PkgConfig::NETTLE PkgConfig::YAML_CPP)
envhost_compile_quickly(envhost_kubernetes_api)

envhost_sources(sources . pod stream)
envhost_add_plugin(kubernetes ${sources})
target_include_directories(kubernetes_plugin PRIVATE .)
target_link_libraries(kubernetes_plugin PRIVATE envhost_kubernetes_api)
add_dependencies(kubernetes_plugin envhost_guest)
envhost_compile_quickly(kubernetes_plugin)
