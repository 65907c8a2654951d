add_library(envhost_link STATIC child_process.cpp)
target_include_directories(envhost_link PUBLIC ..)
target_link_libraries(envhost_link PUBLIC envhost_sdk)
