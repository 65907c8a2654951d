// The [server] table, and the server's token.
#pragma once

#include <envhost/byte_size.hpp>
#include <envhost/duration.hpp>
#include <envhost/limits.hpp>

#include "host/core/log.hpp"
#include "host/core/pipeline.hpp"
#include "host/core/secrets.hpp"
#include "host/mcp/clients.hpp"

namespace envhost::server {

using host::log;
using host::PipelineChoice;

struct TlsFiles {
  std::string certificate;
  std::string key;

  void fields(auto& field) {
    field.required("certificate", certificate, "The chain, as PEM.", {.path = true});
    field.required("key", key, "Its private key, as PEM.", {.path = true});
  }
};

struct Settings {
  std::string listen = "127.0.0.1:7464";
  std::optional<std::string> token;
  std::optional<TlsFiles> tls;
  std::vector<std::string> allowed_hosts;
  std::vector<std::string> allowed_origins;
  std::string port_domain = "localhost";
  host::mcp::ToolOptions mcp;
  std::optional<Duration> longest_mcp_call;
  StringMap start_commands;  // by pipeline
  Duration idle_timeout;
  Duration drain_timeout{30'000};
  Duration client_timeout{30'000};
  std::int64_t max_environments = 1000;
  std::int64_t max_calls = 1024;
  std::int64_t max_calls_per_environment = 256;
  std::int64_t max_connections = 4096;
  ByteSize max_header_size{32 * limits::kib};
  ByteSize max_body_size{limits::message_bytes};
  ByteSize max_upload_size{64 * 1024 * limits::mib};

  void fields(auto& field) {
    constexpr Rules count{.min = 1, .max = 1'000'000};
    field.optional("listen", listen);
    field.optional("token", token);
    field.optional("tls", tls);
    field.optional("allowed_hosts", allowed_hosts);
    field.optional("allowed_origins", allowed_origins);
    field.optional("port_domain", port_domain);
    field.optional("operator_tools", mcp.operator_tools);
    field.optional("core_tools", mcp.core_tools);
    field.optional("mcp_results", mcp.results);
    field.optional("longest_mcp_call", longest_mcp_call);
    field.optional("start_commands", start_commands);
    field.optional("idle_timeout", idle_timeout);
    field.optional("drain_timeout", drain_timeout);
    field.optional("client_timeout", client_timeout);
    field.optional("max_environments", max_environments, "", count);
    field.optional("max_calls", max_calls, "", count);
    field.optional("max_calls_per_environment", max_calls_per_environment, "",
                   {.min = 1, .max = limits::calls_in_flight});
    field.optional("max_connections", max_connections, "", count);
    field.optional("max_header_size", max_header_size);
    field.optional("max_body_size", max_body_size);
    field.optional("max_upload_size", max_upload_size);
  }
};

bool can_be_token(std::string_view text);

// Throws Error, naming the line and key of any mistake.
Settings load_settings(const PipelineChoice& choice);

// Returns a new token, which is stored nowhere.
host::Token generate_token(std::string origin);

// Takes ENVHOST_TOKEN, the setting or the stored token. Failing those, generates and stores one.
host::Token obtain_token(const PipelineChoice& choice, const std::filesystem::path& state_dir);

}  // namespace envhost::server
