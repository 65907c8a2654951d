add_library(envhost_paths STATIC denied_paths.cpp glob.cpp ignore_line.cpp)
target_include_directories(envhost_paths PUBLIC ..)
target_link_libraries(envhost_paths PUBLIC envhost_sdk)
envhost_precompile(envhost_paths)
