// The guest, as a backend of its own that is reached through another backend's commands.
#pragma once

#include <envhost/stable_hash.hpp>

#include "command_transport.hpp"
#include "link/guest_backend.hpp"
#include "link/guest_installer.hpp"

namespace envhost::derive {

struct Settings : link::GuestSettings {
  std::string backend = "derived";

  void fields(auto& field) {
    GuestSettings::fields(field);
    field.optional("backend", backend, "The name of the backend beneath.");
  }
};

class ShellGuest final : public link::GuestBackend {
 public:
  ShellGuest(const Setup& given, derive::Settings settings)
      : GuestBackend{without_next(given), settings.backend},
        backend_{given.next},
        settings_{std::move(settings)} {}

  using GuestBackend::state;

  // Whether the last start found that the guest cannot run there.
  [[nodiscard]] bool is_impossible() const { return is_impossible_; }

  void close(Closing how) override {
    end_guest();
    GuestBackend::close(how);
  }

 private:
  static Setup without_next(Setup given) {
    given.next = nullptr;
    return given;
  }

  Guest connect(const Call& call) override {
    is_impossible_ = false;
    try {
      return open_stream(call.cancel_fd);
    } catch (const Error& error) {
      if (error.code() != Code::unsupported) {
        throw;
      }
      is_impossible_ = true;
      throw Error{Code::unsupported, "nothing can be derived from the commands of the backend " +
                                         in_quotes(settings_.backend) + ": " + error.what()};
    }
  }

  Guest open_stream(int cancel_fd) {
    const Shell shell{*backend_, cancel_fd};
    const std::string path = link::install_guest(
        setup().guest_dir, [&](const std::string& script, std::string_view input) {
          return shell.run_on_bytes(script, input, cancel_fd);
        });
    const std::string& chosen = setup().workspace;
    const std::string workspace = chosen.starts_with('/') ? chosen
                                  : chosen.empty()        ? shell.first_directory()
                                                          : shell.first_directory() + '/' + chosen;
    wire::Configure configuration = settings_.configuration(workspace);
    configuration.beneath_workspace = false;
    configuration.place = shell.machine_name() + ':' + workspace;
    return {.transport = std::make_unique<CommandTransport>(
                shell, path, stable_hash(path + setup().environment_id), cancel_fd),
            .configuration = std::move(configuration)};
  }

  void before_stop() override { end_guest(); }

  const envhost_layer* backend_;
  derive::Settings settings_;
  std::atomic<bool> is_impossible_{false};
};

}  // namespace envhost::derive
