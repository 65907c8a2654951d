// envhost forward
#include <envhost/operations/network.hpp>

#include "host/cli/command.hpp"
#include "host/cli/console.hpp"

namespace envhost::host::cli {
namespace {

std::int64_t port_in(const std::string& word) {
  std::uint16_t port = 0;
  const char* end = word.data() + word.size();
  if (std::from_chars(word.data(), end, port).ptr != end || port == 0) {
    throw Error{Code::invalid_argument, in_quotes(word) + " is not a port from 1 to 65535"};
  }
  return port;
}

class Forward final : public Command {
 public:
  [[nodiscard]] Usage usage() const override {
    return {.name = "forward",
            .summary = "Reach a port inside the environment, until Ctrl-C",
            .words = "PORT [HOST_PORT]",
            .fewest_words = 1,
            .most_words = 2,
            .examples = "  envhost --server http://127.0.0.1:7464 forward 8000 18000"};
  }

  int run(Invocation& invocation, const Words& words) override {
    const ForwardPort request{port_in(words[0]), words.size() > 1 ? port_in(words[1]) : 0};
    const Flag interrupted;
    const Invocation::Interception interception{invocation, [&](int /*signal*/) {
                                                  const bool is_first = !interrupted.raised();
                                                  interrupted.raise();
                                                  return is_first;
                                                }};
    invocation.show(request, {}, [](const ForwardPort::Result& result) {
      return "127.0.0.1:" + std::to_string(result.host_port);
    });
    wait_for(interrupted.fd(), POLLIN);
    return 0;
  }
};

}  // namespace

void add_forward_command(Commands& commands) { add<Forward>(commands); }

}  // namespace envhost::host::cli
