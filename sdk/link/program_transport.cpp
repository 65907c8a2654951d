#include "link/program_transport.hpp"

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

// Left out from the start, since a command can read its guest's first environment in /proc.
std::vector<std::string> environment_without_secrets() {
  std::vector<std::string> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    if (!variable.starts_with("ENVHOST_TOKEN=") && !variable.starts_with("E2B_API_KEY=")) {
      variables.emplace_back(variable);
    }
  }
  return variables;
}

}  // namespace

std::unique_ptr<Transport> start_program(ChildSpec spec) {
  auto [ours, theirs] = socket_pair();
  spec.input = spec.output = theirs.get();
  return std::make_unique<ProgramTransport>(std::move(ours), spec);
}

std::unique_ptr<Transport> start_local_guest(const std::string& guest_dir) {
  const std::string program = guest_dir + "/envhost-guest";
  if (::access(program.c_str(), X_OK) != 0) {
    throw Error{Code::unavailable, "the guest program " + in_quotes(program) +
                                       " is missing; build or install envhost again"};
  }
  return start_program({.argv = {program, "stdio"},
                        .errors = STDERR_FILENO,
                        .environment = environment_without_secrets()});
}

}  // namespace envhost::link
