#include "guest/snapshot/tracked_tree.hpp"

#include "guest/snapshot/watcher.hpp"

namespace envhost::guest {

TrackedFolder::~TrackedFolder() { watcher.forget(*this); }

void TrackedFolder::mark(const std::string& entry, Dirty level) {
  Dirty& known = dirty[entry];
  known = std::max(known, level);
  for (TrackedFolder* folder = this; folder->parent != nullptr; folder = folder->parent) {
    if (!folder->parent->dirty.try_emplace(folder->name, Dirty::check).second) {
      break;
    }
  }
}

void TrackedFolder::mark_all() {
  all_dirty = true;
  if (parent != nullptr) {
    parent->mark(name, Dirty::check);
  }
}

}  // namespace envhost::guest
