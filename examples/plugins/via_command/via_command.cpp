// A backend that reaches its machine through any command that takes shell text as its last
// argument and passes on standard input and output, such as ssh.
#include <envhost/stable_hash.hpp>

#include "link/guest_backend.hpp"
#include "link/guest_installer.hpp"
#include "link/program_transport.hpp"
#include "link/run_program.hpp"

namespace {

using namespace envhost;

constexpr std::int64_t script_timeout_ms = 120'000;

class ViaCommand final : public link::GuestBackend {
 public:
  struct Settings : link::GuestSettings {
    std::vector<std::string> command;
    std::string workspace;

    void fields(auto& field) {
      // It names one machine with files of its own, so a server makes one environment of it.
      field.required("command", command, "A program and its arguments; shell text is added.",
                     {.binds = Binding::place});
      // Not marked as a path, which the host would resolve on its own machine.
      field.required("workspace", workspace, "An absolute path there; made if missing.");
      GuestSettings::fields(field);
    }
  };

  explicit ViaCommand(const Setup& setup)
      : GuestBackend{setup, "via_command"}, settings_{from_object<Settings>(setup.settings)} {
    if (settings_.command.empty()) {
      throw Error{Code::invalid_argument, R"(command is empty; give one like ["ssh", "box"])"};
    }
    if (!settings_.workspace.starts_with('/')) {
      throw Error{Code::invalid_argument, "workspace must be an absolute path on that machine"};
    }
  }

 private:
  // Runs for the first call, and again for the first one after a lost stream.
  Guest connect(const Call& call) override {
    const auto run = [&](const std::string& script, std::string_view input) {
      return link::run_program(running(script), input, after_ms(script_timeout_ms), call.cancel_fd);
    };
    const std::string guest = link::install_guest(setup().guest_dir, run);

    link::ChildSpec stream = running("exec " + link::shell_quoted(guest) + " stdio");
    stream.errors = forget_complaints();
    wire::Configure configuration = settings_.configuration(settings_.workspace);
    configuration.place = place();
    return {.transport = link::start_program(stream), .configuration = std::move(configuration)};
  }

  // Says why the stream was lost.
  Diagnosis diagnose() override {
    const std::lock_guard lock{complaints_mutex_};
    const std::string complaints = link::last_lines(link::contents_of(complaints_));
    return complaints.empty() ? Diagnosis{}
                              : Diagnosis{.reason = "the command ended: " + complaints};
  }

  int forget_complaints() {
    const std::lock_guard lock{complaints_mutex_};
    complaints_ = link::memory_file();
    return complaints_.get();
  }

  link::ChildSpec running(const std::string& script) const {
    link::ChildSpec spec{.argv = settings_.command};
    // ssh gives its text to the user's login shell, which need not be a POSIX one.
    spec.argv.push_back("exec sh -c " + link::shell_quoted(script));
    return spec;
  }

  // Keeps undo from putting one machine's files on another. Arguments may be secret, so no
  // message or record holds them.
  std::string place() const {
    std::string words;
    for (const std::string& word : settings_.command) {
      words += link::shell_quoted(word);
    }
    return settings_.command.front() + ' ' + stable_hash(words);
  }

  const Settings settings_;
  std::mutex complaints_mutex_;
  Fd complaints_ = link::memory_file();  // the stream's stderr
};

}  // namespace

ENVHOST_PLUGIN(ViaCommand, "via_command", "1.0.0", "Works on any machine that a command reaches.")
