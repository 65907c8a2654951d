add_library(envhost_wire STATIC bridge_end.cpp frame.cpp relay_ends.cpp relay_packet.cpp)
target_include_directories(envhost_wire PUBLIC ..)
target_link_libraries(envhost_wire PUBLIC envhost_sdk)
envhost_precompile(envhost_wire)
