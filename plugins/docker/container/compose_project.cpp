#include "container/compose_project.hpp"

#include "paths/real_path.hpp"

namespace envhost::docker {
namespace {

namespace fs = std::filesystem;

std::string usual_project_name(const fs::path& folder) {
  std::string name;
  for (const unsigned char c : folder.filename().string()) {
    name.append(std::isalnum(c) != 0 || c == '_' || c == '-' ? 1 : 0,
                static_cast<char>(std::tolower(c)));
  }
  return name;
}

}  // namespace

std::string compose_label(const json::value& summary, const std::string& key) {
  return string_at(summary, {"Labels", "com.docker.compose." + key});
}

bool is_running(const json::value& summary) { return string_at(summary, {"State"}) == "running"; }

ComposeProject::ComposeProject(const Surroundings& around, const ComposeSettings& compose)
    : engine_{around.engine},
      compose_{compose},
      root_{real_path(compose.project_root.value_or(around.setup.workspace))} {
  if (!fs::is_directory(root_) || (compose_.file && !fs::exists(root_ / *compose_.file))) {
    throw Error{Code::not_found,
                in_quotes((root_ / compose_.file.value_or("")).native()) +
                    " does not exist; check compose.project_root and compose.file"};
  }
}

fs::path ComposeProject::file_folder() const {
  return compose_.file ? real_path(root_ / *compose_.file).parent_path() : root_;
}

// With no project given, the folder that Compose recorded tells one checkout from another.
json::array ComposeProject::containers(const Call& call) const {
  const fs::path folder = file_folder();
  json::array project;
  bool name_is_taken = false;
  for (json::value& summary :
       list_containers(engine_, {"com.docker.compose.oneoff=False"}, call.cancel_fd)) {
    const std::string name = compose_label(summary, "project");
    const fs::path home = real_path(compose_label(summary, "project.working_dir"));
    if (compose_.project ? name == *compose_.project
                         : !name.empty() && (home == folder || home == root_)) {
      project.push_back(std::move(summary));
    } else if (!compose_.project && name == usual_project_name(folder)) {
      name_is_taken = true;
    }
  }
  if (project.empty() && name_is_taken) {
    throw Error{Code::already_exists,
                "another folder has a Compose project named " +
                    in_quotes(usual_project_name(folder)) +
                    ", and Compose would take its containers for this one's; set compose.project"};
  }
  return project;
}

std::optional<std::string> ComposeProject::service_container(const json::array& project) const {
  std::map<std::pair<bool, long>, std::string> ranked;
  for (const json::value& summary : project) {
    if (compose_label(summary, "service") == compose_.service) {
      const long number =
          std::strtol(compose_label(summary, "container-number").c_str(), nullptr, 10);
      ranked[{!is_running(summary), number}] = string_at(summary, {"Id"});
    }
  }
  return ranked.empty() ? std::nullopt : std::optional{ranked.begin()->second};
}

// It misses a project that is named in the Compose file or the environment.
bool ComposeProject::has_network() const {
  const std::string name = compose_.project.value_or(usual_project_name(file_folder()));
  const json::object filters{{"label", json::array{"com.docker.compose.project=" + name}}};
  const Response networks =
      engine_.send({"GET", "/networks?filters=" + url_escaped(to_text(filters))});
  return !items_at(parse_or_null(networks.body), {}).empty();
}

}  // namespace envhost::docker
