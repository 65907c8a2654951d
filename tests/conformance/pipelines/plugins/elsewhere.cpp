// A backend that stands for another machine: the host knows nothing of its folders, and it makes
// none. FOLDER_KEY names the setting for where it works, which may or may not be "workspace".
#include <filesystem>

#include "link/guest_backend.hpp"
#include "link/program_transport.hpp"

namespace envhost::test {
namespace {

class Elsewhere final : public link::GuestBackend {
 public:
  struct Settings {
    std::string folder;

    void fields(auto& field) { field.required(FOLDER_KEY, folder); }
  };

  explicit Elsewhere(const Setup& setup)
      : GuestBackend{setup, PLUGIN_NAME}, folder_{from_object<Settings>(setup.settings).folder} {}

 private:
#ifdef CLAIMS_TOO_MUCH
  void declare_traits(Traits& traits) const override {
    GuestBackend::declare_traits(traits);
    traits.isolated = true;
    traits.own_files = true;
  }
#endif

  Guest connect(const Call& /*call*/) override {
    if (!std::filesystem::is_directory(folder_)) {
      throw Error{Code::unavailable, "that machine has no folder " + folder_};
    }
    wire::Configure configuration{.workspace = folder_};
    configuration.beneath_workspace = false;
    return {.transport = link::start_local_guest(setup().guest_dir),
            .configuration = std::move(configuration)};
  }

  std::string folder_;
};

}  // namespace
}  // namespace envhost::test

ENVHOST_PLUGIN(envhost::test::Elsewhere, PLUGIN_NAME, "1.0.0", "Works in a folder of its own.")
