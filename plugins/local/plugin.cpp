// The local backend: the guest runs as a child of the host, and ends with it.
#include <envhost/operations/forks.hpp>

#include "link/guest_backend.hpp"
#include "link/program_transport.hpp"

namespace envhost::local {
namespace {

class Local final : public link::GuestBackend {
 public:
  struct Settings : link::GuestSettings {
    std::string workspace;

    void fields(auto& field) {
      field.optional("workspace", workspace,
                     "The folder to work in, made if missing; by default the current directory.",
                     {.path = true});
      GuestSettings::fields(field);
    }
  };

  explicit Local(const Setup& setup)
      : GuestBackend{setup, "local"}, settings_{from_object<Settings>(setup.settings)} {
    offer<LocateWorkspace>([this](LocateWorkspace, Call&) {
      return LocateWorkspace::Result{this->setup().workspace};
    });
  }

 private:
  Guest connect(const Call& /*call*/) override {
    link::make_workspace(setup());
    return {.transport = link::start_local_guest(setup().guest_dir),
            .configuration = settings_.configuration(setup().workspace)};
  }

  Settings settings_;
};

}  // namespace
}  // namespace envhost::local

ENVHOST_PLUGIN(envhost::local::Local, "local", ENVHOST_VERSION,
               "Runs commands on this machine, with file operations kept inside the workspace.")
