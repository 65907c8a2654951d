#include "mcp_client.hpp"

#include "benchmark.hpp"
#include "tests/conformance/fixture/machine.hpp"

namespace envhost::bench {
namespace {

std::vector<std::string> environment_with(const std::string& state_dir) {
  std::vector<std::string> variables{"ENVHOST_STATE_DIR=" + state_dir};
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (!std::string_view{*variable}.starts_with("ENVHOST_")) {
      variables.emplace_back(*variable);
    }
  }
  return variables;
}

}  // namespace

McpClient::McpClient(const std::string& settings_file, const std::string& state_dir)
    : server_{{.argv = {test::program_dir() + "/envhost", "-c", settings_file, "mcp"},
               .input = requests_.read.get(),
               .output = responses_.write.get(),
               .errors = STDERR_FILENO,
               .environment = environment_with(state_dir)}} {
  requests_.read.reset();
  responses_.write.reset();
  request("initialize", {{"protocolVersion", "2025-11-25"},
                         {"capabilities", json::object{}},
                         {"clientInfo", {{"name", "bench"}, {"version", ENVHOST_VERSION}}}});
  write_all(requests_.write.get(), R"({"jsonrpc":"2.0","method":"notifications/initialized"})"
                                   "\n");
}

McpClient::~McpClient() {
  requests_.write.reset();
  server_.wait(after_ms(30'000));
}

json::object McpClient::call(std::string_view tool, const json::object& arguments) {
  const json::object result = request("tools/call", {{"name", tool}, {"arguments", arguments}});
  const json::value* failed = result.if_contains("isError");
  if (failed != nullptr && failed->as_bool()) {
    throw Error{Code::internal, std::string{tool} + " failed: " + to_text(result)};
  }
  return result.at("structuredContent").as_object();
}

json::object McpClient::request(std::string_view method, const json::object& parameters) {
  const json::object message{
      {"jsonrpc", "2.0"}, {"id", ++last_id_}, {"method", method}, {"params", parameters}};
  const std::string text = to_text(message) + '\n';
  std::string line;
  last_call_ms_ = time_ms([&] {
    write_all(requests_.write.get(), text);
    line = read_line();
  });
  json::object response = parse_object(line);
  if (response["id"] != last_id_ || !response.contains("result")) {
    throw Error{Code::internal, std::string{method} + " was answered with " + in_quotes(line)};
  }
  return std::move(response["result"].as_object());
}

std::string McpClient::read_line() {
  std::array<char, 65536> buffer;
  std::size_t end = 0;
  while ((end = unread_.find('\n')) == std::string::npos) {
    const std::size_t count = read_some(responses_.read.get(), buffer);
    if (count == 0) {
      throw Error{Code::unavailable, "envhost mcp ended without an answer"};
    }
    unread_.append(buffer.data(), count);
  }
  std::string line = unread_.substr(0, end);
  unread_.erase(0, end + 1);
  return line;
}

double run_true(McpClient& client) {
  expect(client.call("execute_command", {{"command", "true"}}).at("status") == "success", "true");
  return client.last_call_ms();
}

}  // namespace envhost::bench
