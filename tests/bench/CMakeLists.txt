add_executable(envhost_bench
  agents.cpp
  benchmark.cpp checkpoint.cpp checkpoint_bulk.cpp confine.cpp docker.cpp e2b.cpp http_client.cpp
  kubernetes_footprint.cpp kubernetes_setup.cpp kubernetes_speed.cpp local.cpp machine.cpp page.cpp peer.cpp
  main.cpp
  mcp_client.cpp memory.cpp network.cpp python_timer.cpp scale.cpp search.cpp serve_footprint.cpp
  serve_setup.cpp serve_speed.cpp source_tree.cpp streams.cpp tokens.cpp tree_host.cpp)
foreach(script delay_proxy.py e2b_sdk_timer.py exec_run_timer.py)
  configure_file(${script} . COPYONLY)
endforeach()
target_link_libraries(envhost_bench PRIVATE envhost::link envhost_test_machine)
envhost_compile_quickly(envhost_bench)
# The tests do not run it, but they keep it building.
if(NOT ENVHOST_SANITIZERS)
  add_dependencies(envhost_tests envhost_bench)
endif()
