#include "guest/search/ignore_rules.hpp"

#include <sys/stat.h>

#include <envhost/fd.hpp>
#include <envhost/limits.hpp>

#include "guest/search/repository.hpp"
#include "lib/trees/directory.hpp"
#include "paths/ignore_line.hpp"
#include "text/lines.hpp"

namespace envhost::guest {

IgnoreRules IgnoreRules::above_workspace(const wire::Configure& configuration) {
  const std::vector<wire::OuterIgnoreFile>& files = configuration.outer_ignores;
  IgnoreRules rules;
  rules.user_ignores_ = std::make_shared<const std::string>(configuration.user_ignores);
  IgnoreRules from_repository;
  const std::string whole = files.empty() ? "" : files.front().lead + '/';
  for (const auto& [lead, text] : files) {
    rules = rules.with(text, "", lead + '/');
    const std::size_t above = whole.size() - std::min(whole.size(), lead.size() + 2);
    from_repository = from_repository.with(text, whole.substr(0, above));
    // A file has a say about each folder from its own down to the workspace.
    for (std::size_t end = whole.find('/', above + 1); end != std::string::npos;
         end = whole.find('/', end + 1)) {
      if (from_repository.ignores(whole.substr(0, end), /*is_folder=*/true)) {
        return rules.cleared();
      }
    }
  }
  return rules;
}

IgnoreRules IgnoreRules::cleared() const {
  IgnoreRules rules = *this;
  rules.innermost_.reset();
  return rules;
}

IgnoreRules IgnoreRules::with_excludes_of(int folder, std::string_view path) const {
  const Fd info = open_directory(open_common_git_folder(folder).get(), "info");
  return with(user_ignores_ ? *user_ignores_ : "", path).within(info.get(), path, "exclude");
}

IgnoreRules IgnoreRules::within(int folder, std::string_view path, const char* file_name) const {
  const Fd file{::openat(folder, file_name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)};
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) {
    return *this;
  }
  std::string text = read_all(file.get(), limits::mib);
  if (std::ssize(text) > limits::mib) {
    text.resize(text.rfind('\n', limits::mib - 1) + 1);  // half of "*.log" would hide everything
  }
  return with(text, path);
}

IgnoreRules IgnoreRules::with(std::string_view text, std::string_view path,
                              std::string lead) const {
  File file{.outer = innermost_,
            .prefix_size = path.empty() ? 0 : path.size() + 1,
            .lead = std::move(lead)};
  for (text = without_utf8_mark(text); !text.empty();) {
    if (const std::optional<paths::IgnoreLine> line = paths::IgnoreLine::parse(take_line(text))) {
      file.rules.push_back({GitPattern{line->pattern}, line->negated, line->folders_only});
    }
  }
  IgnoreRules rules = *this;
  rules.innermost_ = std::make_shared<const File>(std::move(file));
  return rules;
}

bool IgnoreRules::ignores(std::string_view path, bool is_folder) const {
  // The last matching line of the innermost file decides.
  for (const File* file = innermost_.get(); file != nullptr; file = file->outer.get()) {
    const std::string led = file->lead.empty() ? "" : file->lead + std::string{path};
    const std::string_view relative = led.empty() ? path.substr(file->prefix_size) : led;
    for (auto rule = file->rules.rbegin(); rule != file->rules.rend(); ++rule) {
      if ((is_folder || !rule->folders_only) && rule->pattern.matches(relative)) {
        return !rule->negated;
      }
    }
  }
  return false;
}

}  // namespace envhost::guest
