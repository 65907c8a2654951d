#include "guest/files/workspace_view.hpp"

namespace envhost::guest {

void WorkspaceView::check_contents(const Location& folder, const std::string& path,
                                   const std::string& subject) const {
  if (denied_ == nullptr) {
    return;
  }
  const auto check_readable = [&](bool opened) {
    if (!opened && errno != ENOENT && errno != ENOTDIR && errno != ELOOP) {
      throw system_failure("cannot tell whether " + subject + " denied by [policy] deny_paths");
    }
  };
  Fd top = open_directory(folder.parent.get(), folder.name);
  if (!top) {
    check_readable(false);
    return;
  }
  TreeWalker walker{std::move(top)};
  while (const std::optional<TreeWalker::Entry> entry = walker.next()) {
    if (const std::string* rule =
            denied_->rule_for(join_path(path, entry->path), may_be_folder(entry->type))) {
      throw paths::denial(subject, *rule);
    }
    if (entry->type == DT_DIR) {
      check_readable(walker.enter(*entry) != nullptr);
    }
  }
}

}  // namespace envhost::guest
