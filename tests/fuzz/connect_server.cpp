// Connect's framing, as the E2B front end reads it.
#include "harness.hpp"
#include "server/e2b_api/connect_rpc.hpp"

namespace envhost::fuzz {
namespace {

std::vector<std::string> messages_in(std::string_view bytes, Cut cut) {
  std::vector<std::string> messages;
  Pieces body{bytes, cut};
  try {
    while (const std::optional<json::object> message = server::e2b::read_message(body)) {
      messages.push_back(to_text(*message));
    }
    require(body.empty(), "only the body's end is the end");
  } catch (const Error& error) {
    require(error.code() == Code::invalid_argument || error.code() == Code::too_large,
            "a bad body is the client's mistake");
    messages.emplace_back(error.what());
  }
  return messages;
}

}  // namespace

void test(std::string_view input) {
  same_however_cut(input, messages_in);

  const std::string message = to_text(json::object{{"data", input.substr(0, 40'000)}});
  const std::string frame = server::e2b::framed(message);
  require(messages_in(frame + frame, Cut::often) == std::vector{message, message},
          "what is encoded decodes");
  const std::string cut_short = frame.substr(0, 1 + Dice{input}.below(frame.size() - 1));
  require(messages_in(cut_short, Cut::often).at(0).starts_with("the request ended"),
          "a cut is not taken for the end");
}

}  // namespace envhost::fuzz
