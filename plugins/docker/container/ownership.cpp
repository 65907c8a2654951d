#include "container/ownership.hpp"

#include <envhost/stable_hash.hpp>

namespace envhost::docker {
namespace {

namespace fs = std::filesystem;

// A note is an empty file named for the container, so that it can be written on a full disk.
fs::path notes_folder(const BackendContext& context) {
  return fs::path{context.setup.state_root} / "docker-removals" /
         stable_hash(context.engine.endpoint().host);
}

}  // namespace

std::vector<std::string> remove_orphans(Engine& engine) {
  std::vector<std::string> kept;
  for (const json::value& container : list_containers(engine, {std::string{label::owner}})) {
    const json::array& names = items_at(container, {"Names"});
    const std::string name = string_at(container, {"Labels", label::name});
    if (std::ranges::find(names, json::value(json::string{'/' + name})) == names.end() ||
        !link::is_dead(string_at(container, {"Labels", label::owner}))) {
      continue;
    }
    if (string_at(container, {"Labels", label::copy}).empty()) {
      remove_container(engine, string_at(container, {"Id"}));
    } else {
      stop_container(engine, string_at(container, {"Id"}), 0);
      kept.push_back(name);
    }
  }
  return kept;
}

void defer_removal(const BackendContext& context, const std::string& name) {
  const fs::path note = notes_folder(context) / name;
  std::error_code ignored;
  fs::create_directories(note.parent_path(), ignored);
  if (const Fd made{::open(note.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600)}; made) {
    context.setup.log(LogLevel::warning, "the container " + in_quotes(name) +
                                             " will be removed when its engine is next used");
  }
}

void remove_deferred(const BackendContext& context, const Call& call) {
  std::error_code missing;
  for (const fs::path& note : fs::directory_iterator{notes_folder(context), missing}) {
    const std::string name = note.filename();
    try {
      const std::optional<Container> container = inspect(context.engine, name, call.cancel_fd);
      if (container && container->label(label::name) == name) {
        remove_container(context.engine, container->id());
      }
      ::unlink(note.c_str());
    } catch (const Error& error) {
      call.throw_if_cancelled();
      context.setup.log(LogLevel::warning,
                        "the container " + in_quotes(name) + " is still there: " + error.what());
    }
  }
}

}  // namespace envhost::docker
