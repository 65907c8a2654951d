// What an agent gives a hook. The input is the agent's name on a line, and then the payload.
#include "harness.hpp"
#include "host/agents/payload.hpp"
#include "text/lines.hpp"

namespace envhost::fuzz {

void test(std::string_view input) {
  namespace agents = host::agents;
  try {
    const agents::Agent& agent = agents::agent_named(take_line(input));
    const agents::Payload payload = agents::read_payload(agent, "", std::string{input});
    require(!payload.activity || payload.activity->summary.size() <= 1000, "a summary is short");
    require(!payload.activity || payload.activity->tool != Undo::about.name,
            "no step passes for an undo");
    require(to_text(agents::reply_to(payload, "x")).find("ecision") == std::string::npos,
            "a reply decides nothing");
  } catch (const Error& error) {
    require(error.code() == Code::invalid_argument, "a bad payload is the sender's mistake");
  }
}

}  // namespace envhost::fuzz
