find_package(CURL 7.83 REQUIRED)

add_library(envhost_http_client STATIC client.cpp handles.cpp retry.cpp transfer.cpp upgrade.cpp)
target_include_directories(envhost_http_client PUBLIC ..)
target_link_libraries(envhost_http_client PUBLIC envhost_sdk PRIVATE CURL::libcurl)
envhost_precompile(envhost_http_client)
