#include "link/program_transport.hpp"

#include <sys/socket.h>

namespace envhost::link {
namespace {

// The guest needs a moment to end its processes once its stream closes.
constexpr std::int64_t exit_grace_ms = 10'000;

class ProgramTransport final : public SocketTransport {
 public:
  ProgramTransport(Fd socket, const ChildSpec& spec)
      : SocketTransport{std::move(socket)}, program_{spec} {}

  ~ProgramTransport() override {
    shut_down();
    try {
      program_.wait(after_ms(exit_grace_ms));
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it is killed instead
    }
  }

 private:
  ChildProcess program_;
};

}  // namespace

std::unique_ptr<Transport> start_program(ChildSpec spec) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw system_failure("cannot make a socket pair");
  }
  Fd ours{ends[0]};
  const Fd theirs{ends[1]};
  spec.input = spec.output = theirs.get();
  return std::make_unique<ProgramTransport>(std::move(ours), spec);
}

}  // namespace envhost::link
