add_library(envhost_mcp STATIC
  exchange.cpp
  generations.cpp
  images.cpp
  message.cpp
  progress.cpp
  session.cpp
  stdio.cpp
  tools.cpp)
target_include_directories(envhost_mcp PUBLIC ../..)
target_link_libraries(envhost_mcp PUBLIC envhost_core)
envhost_precompile(envhost_mcp)
