#include "container/compose_project.hpp"

#include <set>
#include <sstream>

#include "link/run_program.hpp"
#include "paths/real_path.hpp"

namespace envhost::docker {
namespace {

namespace fs = std::filesystem;

std::string default_project_name(const fs::path& folder) {
  std::string name;
  for (const unsigned char c : folder.filename().string()) {
    name.append(std::isalnum(c) != 0 || c == '_' || c == '-' ? 1 : 0,
                static_cast<char>(std::tolower(c)));
  }
  return name;
}

// Compose may have to build or pull images.
constexpr std::int64_t compose_ms = 3'600'000;

std::vector<std::string> find_compose(int cancel_fd) {
  using Words = std::vector<std::string>;
  try {
    if (link::run_program({.argv = {"docker", "compose", "version"}}, "", after_ms(30'000),
                          cancel_fd)
            .exit_code == 0) {
      return Words{"docker", "compose"};
    }
  } catch (const Error& error) {
    if (error.code() == Code::cancelled) {
      throw;
    }
  }
  return Words{"docker-compose"};
}

std::vector<std::string> environment_for(const Endpoint& endpoint) {
  std::vector<std::string> environment{"DOCKER_HOST=" + endpoint.host};
  if (endpoint.tls) {
    environment.push_back("DOCKER_CERT_PATH=" + endpoint.tls->folder.native());
    environment.emplace_back(endpoint.tls->verify ? "DOCKER_TLS_VERIFY=1" : "DOCKER_TLS=1");
  }
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const Keys replaced{"DOCKER_HOST=", "DOCKER_CONTEXT=", "DOCKER_CERT_PATH=", "DOCKER_TLS"};
    if (std::ranges::none_of(replaced,
                             [&](std::string_view name) { return text.starts_with(name); })) {
      environment.emplace_back(text);
    }
  }
  return environment;
}

}  // namespace

std::string compose_label(const json::value& summary, const std::string& key) {
  return string_at(summary, {"Labels", "com.docker.compose." + key});
}

bool is_running(const json::value& summary) { return string_at(summary, {"State"}) == "running"; }

ComposeProject::ComposeProject(const BackendContext& context, const ComposeSettings& compose)
    : engine_{context.engine},
      compose_{compose},
      root_{real_path(compose.project_root.value_or(context.setup.workspace))} {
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
  std::set<std::string> others;
  for (json::value& summary :
       list_containers(engine_, {"com.docker.compose.oneoff=False"}, call.cancel_fd)) {
    const std::string name = compose_label(summary, "project");
    const fs::path home = real_path(compose_label(summary, "project.working_dir"));
    if (compose_.project ? name == *compose_.project
                         : !name.empty() && (home == folder || home == root_)) {
      project.push_back(std::move(summary));
    } else if (!compose_.project && !name.empty()) {
      others.insert(name);
    }
  }
  if (project.empty() && !others.empty() && others.contains(name(call.cancel_fd))) {
    throw Error{Code::already_exists,
                "another folder has a Compose project named " + in_quotes(name(call.cancel_fd)) +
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

// Only Compose knows the name, which may come from the file or from a variable. Version 1 does not
// print it.
std::string ComposeProject::name(int cancel_fd) const {
  if (compose_.project) {
    return *compose_.project;
  }
  std::istringstream config{
      run_compose(engine_.endpoint(), compose_, root_, {"config"}, cancel_fd)};
  for (std::string line; std::getline(config, line);) {
    if (line.starts_with("name: ")) {
      std::erase(line, '"');
      return line.substr(line.find(' ') + 1);
    }
  }
  return variable("COMPOSE_PROJECT_NAME").value_or(default_project_name(file_folder()));
}

bool ComposeProject::has_network() const {
  std::string project;
  try {
    project = name(-1);
  } catch (const Error&) {
    return false;  // Compose cannot read the project, and so has made nothing
  }
  const json::object filters{{"label", json::array{"com.docker.compose.project=" + project}}};
  const Response networks =
      engine_.send({"GET", "/networks?filters=" + url_escaped(to_text(filters))});
  return !items_at(parse_or_null(networks.body), {}).empty();
}

std::string run_compose(const Endpoint& endpoint, const ComposeSettings& compose,
                        const std::filesystem::path& root,
                        const std::vector<std::string>& arguments, int cancel_fd,
                        const std::vector<std::string>& files) {
  link::ChildSpec spec{
      .argv = find_compose(cancel_fd), .directory = root, .environment = environment_for(endpoint)};
  for (const std::string& file : files) {
    spec.argv.push_back("--file=" + file);
  }
  if (compose.file && files.empty()) {
    spec.argv.push_back("--file=" + (root / *compose.file).native());
  }
  if (compose.project) {
    spec.argv.push_back("--project-name=" + *compose.project);
  }
  // Otherwise Compose leaves out a service that has a profile, and that service's network stays.
  if (arguments[0] == "down" || arguments[0] == "stop") {
    spec.environment->insert(spec.environment->begin(), "COMPOSE_PROFILES=*");
  }
  spec.argv.insert(spec.argv.end(), arguments.begin(), arguments.end());
  link::Finished run;
  try {
    run = link::run_program(spec, "", after_ms(compose_ms), cancel_fd);
  } catch (const Error& error) {
    if (error.code() != Code::not_found) {
      throw;
    }
    throw Error{Code::unavailable,
                "the service " + in_quotes(compose.service) + " is not running, and " +
                    "neither `docker compose` nor `docker-compose` is installed"};
  }
  if (run.exit_code != 0) {
    throw Error{Code::unavailable, "`compose " + arguments[0] + "` failed for the service " +
                                       in_quotes(compose.service) + ":\n" +
                                       link::last_lines(run.out + run.err)};
  }
  return run.out;
}

}  // namespace envhost::docker
