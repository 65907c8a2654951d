envhost_add_test_program(sdk_tests
  bridge_test.cpp connection_test.cpp guest_text_test.cpp local_guest_test.cpp
  stream_watch_test.cpp wire_test.cpp)
target_link_libraries(sdk_tests PRIVATE envhost_guest_parts envhost_link envhost_test_machine)
add_dependencies(sdk_tests envhost_guest)
add_test(NAME sdk COMMAND sdk_tests)
