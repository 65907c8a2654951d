#include "trust.hpp"

#include <unistd.h>

#include <envhost/variable.hpp>
#include <sstream>

#include "paths/real_path.hpp"

namespace envhost::local {
namespace {

void add_links_along(const std::filesystem::path& path, StringMap& links) {
  std::filesystem::path so_far = "/";
  for (const std::filesystem::path& name : path.relative_path()) {
    const std::filesystem::path place = so_far / name;
    so_far = real_path(place);
    std::error_code is_no_link;
    const std::filesystem::path target = read_symlink(place, is_no_link);
    if (!is_no_link && links.emplace(place, so_far).second) {
      add_links_along(place.parent_path() / target, links);
    }
  }
}

}  // namespace

StringMap links_along(const std::string& path) {
  StringMap links;
  add_links_along(path, links);
  return links;
}

bool Writable::can_replace(const std::string& path) const {
  return std::ranges::any_of(
      folders, [&](const std::string& top) { return path != top && lies_in(path, top); });
}

bool Writable::can_redirect(const std::string& path) const {
  return can_replace(real_path(path)) ||
         std::ranges::any_of(links_along(path),
                             [&](const auto& link) { return can_replace(link.first); });
}

std::vector<std::string> Writable::safe_path() const {
  std::vector<std::string> safe;
  std::istringstream all{variable("PATH").value_or("/usr/bin:/bin")};
  for (std::string folder; std::getline(all, folder, ':');) {
    if (folder.starts_with('/') && !folders.contains(real_path(folder)) && !can_redirect(folder)) {
      safe.push_back(folder);
    }
  }
  return safe;
}

std::string Writable::safe_program(const std::string& name) const {
  for (std::string program : safe_path()) {
    program.append("/").append(name);
    if (::access(program.c_str(), X_OK) == 0 && !can_redirect(program)) {
      return program;
    }
  }
  return {};
}

}  // namespace envhost::local
