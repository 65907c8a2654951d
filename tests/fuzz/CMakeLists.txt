# scripts/fuzz links these with libFuzzer. Under the address sanitizer alone, each is a test that
# replays its seeds. In any other build they are objects that only tell the linter how to read them.
pkg_check_modules(FUZZ_LIBRARIES REQUIRED IMPORTED_TARGET libdeflate nettle)

if(ENVHOST_SANITIZERS MATCHES fuzzer)
  add_library(fuzz_harness OBJECT harness.cpp)
  target_link_options(fuzz_harness INTERFACE -fsanitize=fuzzer)
else()
  add_library(fuzz_harness OBJECT harness.cpp replay.cpp)
endif()
target_include_directories(fuzz_harness PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(fuzz_harness PUBLIC envhost::sdk)
envhost_compile_quickly(fuzz_harness)

# add_fuzz_target(NAME FOLDER SOURCES...) NAME.cpp includes from FOLDER, and needs those of its
# sources.
function(add_fuzz_target name folder)
  set(target fuzz_${name})
  if(ENVHOST_SANITIZERS MATCHES address)
    list(TRANSFORM ARGN PREPEND "${PROJECT_SOURCE_DIR}/${folder}/")
    add_executable(${target} ${name}.cpp ${ARGN})
    add_dependencies(envhost_tests ${target})
    add_test(NAME ${target} COMMAND ${target} "${CMAKE_CURRENT_SOURCE_DIR}/seeds/${name}")
    set_tests_properties(${target} PROPERTIES LABELS fuzz)
  else()
    add_library(${target} OBJECT ${name}.cpp)
  endif()
  target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}/${folder}")
  target_link_libraries(${target} PRIVATE fuzz_harness envhost::link PkgConfig::FUZZ_LIBRARIES)
  envhost_compile_quickly(${target})
endfunction()

add_fuzz_target(checkpoint_log plugins/checkpoint
  store/disk.cpp store/log.cpp store/object_format.cpp store/object_id.cpp)
add_fuzz_target(checkpoint_objects plugins/checkpoint
  store/disk.cpp store/object_format.cpp store/object_id.cpp store/pack.cpp)
add_fuzz_target(checkpoint_trees plugins/checkpoint
  store/commits.cpp store/contents.cpp store/disk.cpp store/git_store.cpp store/layout.cpp
  store/log.cpp store/migration.cpp store/object_format.cpp store/object_id.cpp store/pack.cpp
  store/pack_set.cpp trees/tree_format.cpp)
target_link_libraries(fuzz_checkpoint_trees PRIVATE envhost_git)
add_fuzz_target(connect_client plugins/e2b)
add_fuzz_target(connect_server server e2b_api/connect_rpc.cpp)
add_fuzz_target(dns guest network/dns.cpp)
add_fuzz_target(docker_stream plugins/docker)
add_fuzz_target(frames sdk)
add_fuzz_target(git_index sdk)
add_fuzz_target(guest_call guest server/served_call.cpp)
add_fuzz_target(guest_requests guest)
add_fuzz_target(guest_server guest)
target_link_libraries(fuzz_guest_server PRIVATE envhost_guest_parts)
add_fuzz_target(hook_payload host agents/agents.cpp agents/payload.cpp core/spelling.cpp)
add_fuzz_target(host_connection sdk)
add_fuzz_target(host_screen sdk)
add_fuzz_target(image host mcp/image_format.cpp)
add_fuzz_target(mcp host
  core/spelling.cpp core/terminal.cpp mcp/exchange.cpp mcp/generations.cpp mcp/image_format.cpp
  mcp/listing.cpp mcp/message.cpp mcp/output.cpp mcp/progress.cpp mcp/reading.cpp
  mcp/result_text.cpp mcp/session.cpp mcp/tools.cpp)
add_fuzz_target(multipart server e2b_api/multipart.cpp http/message.cpp)
add_fuzz_target(network_rules plugins/network address.cpp rules.cpp)
add_fuzz_target(patch guest files/hunks.cpp files/text_edit.cpp)
add_fuzz_target(resumable_stream sdk)
add_fuzz_target(terminal host core/terminal.cpp)
add_fuzz_target(tree_records sdk)
add_fuzz_target(websocket plugins/kubernetes api/exec_channels.cpp api/websocket.cpp)
