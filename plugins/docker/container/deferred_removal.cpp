#include "container/deferred_removal.hpp"

#include <envhost/stable_hash.hpp>

#include "container/ownership.hpp"

namespace envhost::docker {
namespace {

namespace fs = std::filesystem;

// A note is an empty file with the container's name, so that a full disk takes it too.
fs::path notes_folder(const Surroundings& around) {
  return fs::path{around.setup.state_root} / "docker-removals" /
         stable_hash(around.engine.endpoint().host);
}

}  // namespace

void defer_removal(const Surroundings& around, const std::string& name) {
  const fs::path note = notes_folder(around) / name;
  std::error_code ignored;
  fs::create_directories(note.parent_path(), ignored);
  if (const Fd made{::open(note.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600)}; made) {
    around.setup.log(LogLevel::warning, "the container " + in_quotes(name) +
                                            " will be removed when its engine is next used");
  }
}

void remove_deferred(const Surroundings& around, const Call& call) {
  std::error_code missing;
  for (const fs::path& note : fs::directory_iterator{notes_folder(around), missing}) {
    const std::string name = note.filename();
    try {
      const std::optional<Container> container = inspect(around.engine, name, call.cancel_fd);
      if (container && container->label(label::name) == name) {
        remove_container(around.engine, container->id());
      }
      ::unlink(note.c_str());
    } catch (const Error& error) {
      call.throw_if_cancelled();
      around.setup.log(LogLevel::warning,
                       "the container " + in_quotes(name) + " is still there: " + error.what());
    }
  }
}

}  // namespace envhost::docker
