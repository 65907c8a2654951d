pkg_check_modules(NETTLE REQUIRED IMPORTED_TARGET nettle)
pkg_check_modules(YAML_CPP REQUIRED IMPORTED_TARGET yaml-cpp)

add_library(envhost_kubernetes_api STATIC
  cluster.cpp
  credential_plugin.cpp
  endpoint.cpp
  exec_channels.cpp
  exec_stream.cpp
  explanations.cpp
  kubeconfig.cpp
  kubeconfig_entry.cpp
  sign_in.cpp
  websocket.cpp
  yaml.cpp)
target_include_directories(envhost_kubernetes_api PUBLIC ..)
target_link_libraries(envhost_kubernetes_api
  PUBLIC envhost_http_client
  PRIVATE envhost_link PkgConfig::NETTLE PkgConfig::YAML_CPP)
envhost_precompile(envhost_kubernetes_api)
