# scripts/fuzz builds these with clang. In any other build they are objects that nothing needs,
# which tell the linter how to read them.
pkg_check_modules(FUZZ_LIBRARIES REQUIRED IMPORTED_TARGET libdeflate nettle)

add_library(fuzz_harness OBJECT harness.cpp)
target_link_libraries(fuzz_harness PUBLIC envhost_sdk)
envhost_precompile(fuzz_harness)

# add_fuzz_target(NAME FOLDER SOURCES...) NAME.cpp includes from FOLDER, and needs those of its
# sources.
function(add_fuzz_target name folder)
  set(target fuzz_${name})
  if(ENVHOST_SANITIZERS MATCHES fuzzer)
    list(TRANSFORM ARGN PREPEND "${PROJECT_SOURCE_DIR}/${folder}/")
    add_executable(${target} ${name}.cpp ${ARGN})
    target_link_options(${target} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${target} OBJECT ${name}.cpp)
  endif()
  target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}/${folder}")
  target_link_libraries(${target} PRIVATE fuzz_harness PkgConfig::FUZZ_LIBRARIES)
  envhost_precompile(${target})
endfunction()

add_fuzz_target(bridge sdk wire/bridge_end.cpp)
add_fuzz_target(checkpoint_log plugins/checkpoint
  store/disk.cpp store/log.cpp store/object_id.cpp store/pack.cpp)
add_fuzz_target(checkpoint_objects plugins/checkpoint
  store/disk.cpp store/object_id.cpp store/object_reader.cpp store/pack.cpp)
add_fuzz_target(connect_client plugins/e2b)
add_fuzz_target(connect_server host frontends/e2b/connect_rpc.cpp)
add_fuzz_target(docker_stream plugins/docker)
add_fuzz_target(frames sdk wire/frame.cpp)
add_fuzz_target(guest_call sdk guest/server/served_call.cpp wire/frame.cpp)
add_fuzz_target(guest_requests sdk wire/frame.cpp)
add_fuzz_target(host_connection sdk
  link/connection.cpp link/exchange.cpp link/stream_watch.cpp wire/frame.cpp)
add_fuzz_target(mcp host
  frontends/mcp/exchange.cpp frontends/mcp/generations.cpp frontends/mcp/images.cpp
  frontends/mcp/message.cpp frontends/mcp/progress.cpp frontends/mcp/session.cpp
  frontends/mcp/tools.cpp)
add_fuzz_target(multipart host frontends/e2b/multipart.cpp frontends/http/transport/message.cpp)
add_fuzz_target(relay sdk wire/relay_ends.cpp wire/relay_packet.cpp)
add_fuzz_target(websocket plugins/kubernetes api/exec_channels.cpp api/websocket.cpp)
