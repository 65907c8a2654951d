#include "container/compose_guards.hpp"

#include <envhost/stable_hash.hpp>
#include <fstream>
#include <sstream>

#include "container/ownership.hpp"
#include "link/protected_files.hpp"

namespace envhost::docker {
namespace {

namespace fs = std::filesystem;

// Compose would take a dollar for the start of a variable.
std::string literal(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    escaped.append(c == '$' ? 2 : 1, c);
  }
  return escaped;
}

}  // namespace

std::vector<std::string> compose_files_of(const Container& container, const fs::path& root) {
  std::istringstream list{container.label("com.docker.compose.project.config_files")};
  std::vector<std::string> files;
  for (std::string file; std::getline(list, file, ',');) {
    files.push_back((root / file).lexically_normal());
  }
  return files;
}

std::vector<Mount> missing_guards(const Surroundings& around, const Container& container,
                                  const fs::path& root) {
  if (!around.engine.endpoint().is_local()) {
    return {};
  }
  std::vector<std::string> files = protected_files(around);
  if (around.settings.protect_files) {
    Setup project = around.setup;
    project.workspace = root;
    std::ranges::copy(link::usual_protected_files(project), std::back_inserter(files));
    std::ranges::copy(compose_files_of(container, root), std::back_inserter(files));
    files.push_back(root / ".env");
    files.push_back(container.label("com.docker.compose.project.working_dir") + "/.env");
    std::ranges::sort(files);
    files.erase(std::unique(files.begin(), files.end()), files.end());
  }
  return guards_for(around.setup, mounts_of(container), files);
}

std::string write_override(const Setup& setup, const Container& container,
                           const std::vector<Mount>& guards) {
  json::array volumes;
  for (const Mount& guard : guards) {
    volumes.push_back({{"type", "bind"},
                       {"source", literal(guard.source)},
                       {"target", literal(guard.target)},
                       {"read_only", guard.read_only}});
  }
  const std::string service = container.label("com.docker.compose.service");
  json::object file;
  file["services"].emplace_object()[service] =
      json::object{{"volumes", std::move(volumes)},
                   {"labels", json::object{{label::guards, literal(guards_label(guards))}}}};
  std::string path = setup.state_dir + "/override-" +
                     stable_hash(container.label("com.docker.compose.project") + ' ' + service) +
                     ".yaml";
  fs::create_directories(setup.state_dir);
  if (!(std::ofstream{path} << to_text(file) << std::flush)) {
    throw system_failure("cannot write " + in_quotes(path));
  }
  return path;
}

}  // namespace envhost::docker
