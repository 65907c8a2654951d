#include "host/mcp/generations.hpp"

#include <algorithm>

namespace envhost::host::mcp {
namespace {

constexpr std::string_view version_key = "io.modelcontextprotocol/protocolVersion";
constexpr std::string_view capabilities_key = "io.modelcontextprotocol/clientCapabilities";
constexpr std::string_view client_key = "io.modelcontextprotocol/clientInfo";

constexpr std::string_view instructions =
    "These tools run commands and change files in one environment. Use start_process for servers "
    "and long jobs. Calls made together run in no fixed order. Text that is not UTF-8 needs "
    "charset.";

constexpr std::string_view undo_instructions =
    "\nEach call that changes files is a step, a command too. undo takes back your latest step, "
    "with git's state and ignored files, and keeps others' edits. It is whole or refused. It "
    "cannot "
    "reach processes, remote services, files outside the workspace, changes made with other "
    "tools, or what a result calls lost.";

json::object server_info() { return {{"name", "envhost"}, {"version", ENVHOST_VERSION}}; }

json::object capabilities_and_instructions(bool has_undo) {
  json::object result;
  result["capabilities"].emplace_object()["tools"].emplace_object();
  result["instructions"] = std::string{instructions}.append(has_undo ? undo_instructions : "");
  return result;
}

json::array modern_versions() {
  json::array versions;
  versions.emplace_back(modern_version);
  return versions;
}

// The tool list depends on the settings, which may differ the next time that the server starts.
void add_cache_hints(json::object& result) {
  result["ttlMs"] = 60'000;
  result["cacheScope"] = "private";
}

}  // namespace

bool is_modern(const json::object& params) {
  return object_at(params, "_meta").contains(version_key);
}

std::string_view version_of(const json::object& params) {
  return text_at(object_at(params, "_meta"), version_key);
}

std::string_view client_name_in(const json::object& params) {
  return text_at(is_modern(params) ? object_at(object_at(params, "_meta"), client_key)
                                   : object_at(params, "clientInfo"),
                 "name");
}

std::optional<Fault> check_modern(const json::object& params) {
  const json::object& meta = object_at(params, "_meta");
  const std::string_view version = version_of(params);
  const json::value* capabilities = meta.if_contains(capabilities_key);
  if (version.empty() || capabilities == nullptr || !capabilities->is_object()) {
    return Fault{FaultCode::invalid_params,
                 "params._meta must hold " + in_quotes(version_key) + " and " +
                     in_quotes(capabilities_key) + "; a client older than " +
                     std::string{modern_version} + " must send initialize first"};
  }
  if (version != modern_version) {
    return unsupported_version(version);
  }
  return std::nullopt;
}

Fault unsupported_version(std::string_view version) {
  Fault fault{FaultCode::unsupported_version, "unsupported protocol version " + in_quotes(version) +
                                                  "; use " + std::string{modern_version} +
                                                  ", or initialize for an older one"};
  fault.data["supported"] = modern_versions();
  fault.data["requested"] = version.substr(0, max_id_bytes);
  return fault;
}

std::string_view choose_legacy_version(std::string_view requested) {
  const auto* known = std::ranges::find(legacy_versions, requested);
  return known != legacy_versions.end() ? *known : legacy_versions.front();
}

json::object initialize_result(std::string_view version, bool has_undo) {
  json::object result = capabilities_and_instructions(has_undo);
  result["protocolVersion"] = version;
  result["serverInfo"] = server_info();
  return result;
}

json::object discover_result(bool has_undo) {
  json::object result = capabilities_and_instructions(has_undo);
  result["supportedVersions"] = modern_versions();
  add_cache_hints(result);
  return result;
}

json::object list_result(Generation generation, json::array tools) {
  json::object result;
  result["tools"] = std::move(tools);
  if (generation == Generation::modern) {
    add_cache_hints(result);
  }
  return result;
}

std::string reply_in(Generation generation, const json::value& id, std::string members) {
  if (generation == Generation::modern) {
    static const std::string marks =
        R"("resultType":"complete","_meta":{"io.modelcontextprotocol/serverInfo":)" +
        to_text(server_info()) + "}";
    members += members.empty() ? "" : ",";
    members += marks;
  }
  return result_reply(id, members);
}

}  // namespace envhost::host::mcp
