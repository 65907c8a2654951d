find_package(CLI11 CONFIG REQUIRED)

add_library(envhost_cli STATIC
  completion_script.cpp manual_page.cpp
  call_command.cpp conformance_command.cpp
  console.cpp exec_command.cpp file_commands.cpp history_commands.cpp
  history_text.cpp invocation.cpp parser.cpp pipeline_commands.cpp program.cpp progress_bar.cpp
  reference_page.cpp serve.cpp serve_command.cpp served_pipeline.cpp shell_command.cpp signal_watch.cpp)
target_include_directories(envhost_cli PRIVATE "${PROJECT_SOURCE_DIR}/sdk")
target_link_libraries(envhost_cli PUBLIC envhost_core PRIVATE envhost_e2b envhost_http envhost_mcp CLI11::CLI11)
envhost_precompile(envhost_cli)
