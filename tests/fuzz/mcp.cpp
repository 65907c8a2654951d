// An MCP session that gets the input's lines. Its one tool gives back its arguments.
#include "harness.hpp"
#include "host/mcp/session.hpp"

// This takes the place of the real environment, so that no input can run anything.
namespace envhost::host {

struct Environment::State {};
Environment::Environment(const Pipeline& /*pipeline*/, const EnvironmentOptions& /*options*/) {}
Environment::~Environment() = default;

const std::vector<Description>& Environment::operations() const {
  static const std::vector<Description> echo{{.name = "echo", .audience = Audience::agent}};
  return echo;
}

const Description* Environment::find(std::string_view operation) const {
  return operation == "echo" ? operations().data() : nullptr;
}

const Traits& Environment::traits() const {
  static const Traits none{};
  return none;
}

// NOLINTNEXTLINE(performance-unnecessary-value-param)
Result Environment::call(Request request) {
  if (request.output != nullptr) {
    request.output->write(Channel::data, text_at(request.arguments, "text"));
  }
  return std::move(request.arguments);
}

}  // namespace envhost::host

namespace envhost::fuzz {
namespace {

namespace mcp = host::mcp;

json::value parse_sent(std::string_view text) {
  require(text.find('\n') == std::string_view::npos, "what is sent is one line");
  json::parse_options options;
  options.max_depth = 2 * max_json_depth;
  boost::system::error_code problem;
  json::value tree = json::parse(text, problem, {}, options);
  require(!problem, "what is sent is JSON");
  return tree;
}

void check_reply(const json::value& tree) {
  const json::object& reply = tree.as_object();
  require(text_at(reply, "jsonrpc") == "2.0" && reply.contains("id") &&
              reply.contains("result") != reply.contains("error"),
          "a reply is JSON-RPC");
}

json::value scanned_id(std::string_view line, Cut cut) {
  mcp::IdScanner scanner;
  for (Pieces pieces{line, cut}; !pieces.empty();) {
    scanner.feed(pieces.next());
  }
  return scanner.id();
}

// Null unless the message is a request that must be answered under an id.
json::value id_of(const mcp::Message& message) {
  const json::object* request = message.tree.if_object();
  const json::value* id = request != nullptr ? request->if_contains("id") : nullptr;
  return id != nullptr && mcp::is_id(*id) && request->contains("method") ? *id : json::value{};
}

void converse(mcp::Session& session, std::string_view line) {
  mcp::MessageBuffer buffer;
  for (Pieces pieces{line, Cut::often}; !pieces.empty();) {
    buffer.append(pieces.next());
  }
  mcp::Message message = buffer.take();
  const bool is_faulty = message.fault.has_value();
  const json::value id = id_of(message);
  same_however_cut(line.substr(0, 8000), scanned_id);

  const std::string text =
      session.accept(std::move(message)).finish([](const std::string& note) { parse_sent(note); });
  if (text.empty()) {
    require(id.is_null() && !is_faulty, "a request or a mistake is answered");
  } else if (const json::value reply = parse_sent(text); reply.is_array()) {
    std::ranges::for_each(reply.get_array(), check_reply);
  } else {
    check_reply(reply);
    require(id.is_null() || reply.at("id") == id, "a reply has its request's id");
  }
}

}  // namespace

void test(std::string_view input) {
  static const host::Pipeline no_layers{};
  host::Environment environment{no_layers};
  mcp::Session session{mcp::Tools{environment, {}}};
  while (!input.empty()) {
    const std::string_view line = input.substr(0, input.find('\n'));
    converse(session, line);
    input.remove_prefix(std::min(line.size() + 1, input.size()));
  }
}

}  // namespace envhost::fuzz
