#include "link/program_transport.hpp"

#include "wire/wide_buffers.hpp"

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

std::unique_ptr<Transport> start_program(ChildSpec spec, bool with_errors) {
  auto [ours, theirs] = socket_pair();
  widen_socket(ours.get());
  spec.input = spec.output = theirs.get();
  spec.errors = with_errors ? theirs.get() : spec.errors;
  return std::make_unique<ProgramTransport>(std::move(ours), spec);
}

std::string local_guest_program(const std::string& guest_dir) {
  std::string program = guest_dir + "/envhost-guest";
  if (::access(program.c_str(), X_OK) != 0) {
    throw Error{Code::unavailable, "the guest program " + in_quotes(program) +
                                       " is missing; build or install envhost again"};
  }
  return program;
}

std::unique_ptr<Transport> start_local_guest(const std::string& guest_dir) {
  return start_program(
      {.argv = {local_guest_program(guest_dir), "stdio"}, .errors = STDERR_FILENO});
}

}  // namespace envhost::link
