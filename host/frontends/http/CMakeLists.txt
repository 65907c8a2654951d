find_package(OpenSSL 3 REQUIRED)
# Only its hash function ends up in the program, which then starts with no more libraries.
find_library(STATIC_NETTLE libnettle.a REQUIRED)

add_library(envhost_http STATIC
  api/api.cpp
  api/delivery.cpp
  api/environment_routes.cpp
  api/event_route.cpp
  api/mcp_endpoint.cpp
  api/openapi.cpp
  api/operation_routes.cpp
  guard.cpp
  idempotency.cpp
  transport/admission.cpp
  transport/connection.cpp
  transport/crowd.cpp
  transport/exchange.cpp
  transport/listener.cpp
  transport/message.cpp
  transport/request_reader.cpp
  transport/responder.cpp
  transport/socket.cpp
  transport/tls_socket.cpp)
target_include_directories(envhost_http PRIVATE "${OPENSSL_INCLUDE_DIR}")
target_compile_definitions(envhost_http PRIVATE BOOST_DLL_USE_STD_FS)
target_link_libraries(envhost_http PUBLIC envhost_service envhost_mcp "${STATIC_NETTLE}")
envhost_precompile(envhost_http)
