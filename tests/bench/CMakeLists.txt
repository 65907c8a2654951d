add_executable(envhost_bench
  benchmark.cpp checkpoint.cpp docker.cpp http_client.cpp local.cpp main.cpp mcp_client.cpp
  memory.cpp serve_footprint.cpp serve_setup.cpp serve_speed.cpp)
configure_file(exec_run_timer.py . COPYONLY)
target_link_libraries(envhost_bench PRIVATE envhost_link envhost_test_machine)
# The tests do not run it, but they keep it building.
add_dependencies(envhost_tests envhost_bench)
