#include "container/ownership.hpp"

namespace envhost::docker {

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

}  // namespace envhost::docker
