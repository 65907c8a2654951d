#include "history/path_hiding.hpp"

#include <envhost/operations/environment.hpp>
#include <filesystem>

namespace envhost::checkpoint {

PathHiding::PathHiding(const RemoteWorkspace& workspace) {
  const std::optional<std::vector<std::string>> lines =
      workspace.cause().known_context().denied_paths;
  if (!lines) {
    return;
  }
  if (std::ranges::any_of(*lines, [](const std::string& line) {
        return line.starts_with('/') || line.starts_with("!/");
      })) {
    const std::string inside = workspace.call(EnvironmentStatus{}).workspace;
    if (inside.empty()) {
      throw Error{Code::unavailable,
                  "[policy] deny_paths has an absolute path, and where the workspace lies is not "
                  "known until the environment has started; call start_environment"};
    }
    top_ = std::filesystem::path{inside} / "";
  }
  denied_.emplace(*lines, top_);
}

std::string PathHiding::absolute(const std::string& path) const {
  return is_in_machine(path) || path.starts_with('/') ? shown_path(path) : top_ + path;
}

bool PathHiding::hides(const std::string& path, bool is_folder) const {
  return denied_ && denied_->rule_for(absolute(path), is_folder) != nullptr;
}

void PathHiding::check(const PathFilter& filter) const {
  for (const std::string& path : filter.paths()) {
    if (denied_) {
      denied_->check(absolute(path), /*is_folder=*/true, shown_path(path));
      denied_->check(absolute(path), /*is_folder=*/false, shown_path(path));
    }
  }
}

bool PathHiding::hides(const Difference& leaf) const {
  const auto hides_side = [&](const Entry& entry) {
    return !entry.is_absent() && (hides(leaf.path, !entry.is_file()) ||
                                  (entry.is_uncaptured() && hides(leaf.path, false)));
  };
  return hides_side(leaf.from) || hides_side(leaf.to);
}

std::vector<std::string> PathHiding::visible(std::vector<std::string> paths) const {
  std::erase_if(
      paths, [this](const std::string& path) { return hides(path, true) || hides(path, false); });
  std::ranges::transform(paths, paths.begin(), shown_path);
  return paths;
}

std::vector<NotCaptured> PathHiding::visible(std::vector<NotCaptured> listed) const {
  std::erase_if(listed, [this](const NotCaptured& entry) {
    return hides(entry.path, true) || hides(entry.path, false);
  });
  for (NotCaptured& entry : listed) {
    entry.path = shown_path(entry.path);
  }
  return listed;
}

std::string PathHiding::visible_text(std::string text) const {
  if (!denied_) {
    return text;
  }
  const auto is_denied = [this](const std::string& word) {
    const std::filesystem::path path =
        (std::filesystem::path{top_} / word / "").lexically_normal().parent_path();
    // An absolute word may spell the workspace in another way.
    return !word.empty() && (denied_->rule_for(path.native(), true) != nullptr ||
                             (word[0] == '/' && hides(path.relative_path(), true)));
  };
  bool names_one = is_denied(text);
  for (std::size_t start = 0; start < text.size() && !names_one;) {
    const std::size_t end = std::min(text.find_first_of(" \"'`<>|;&()=", start), text.size());
    names_one = is_denied(text.substr(start, end - start));
    start = end + 1;
  }
  return names_one ? "(names a denied path)" : text;
}

}  // namespace envhost::checkpoint
