envhost_add_test_program(e2b_stream_tests connect_frames_test.cpp relay_test.cpp)
target_include_directories(e2b_stream_tests PRIVATE "${PROJECT_SOURCE_DIR}/plugins/e2b")
target_link_libraries(e2b_stream_tests PRIVATE envhost_wire)
add_test(NAME e2b_stream COMMAND e2b_stream_tests)

set(frontends "${PROJECT_SOURCE_DIR}/host/frontends")
envhost_add_test_program(multipart_tests multipart_test.cpp
  "${frontends}/e2b/multipart.cpp" "${frontends}/http/transport/message.cpp")
target_include_directories(multipart_tests PRIVATE "${PROJECT_SOURCE_DIR}/host")
add_test(NAME e2b_multipart COMMAND multipart_tests)
