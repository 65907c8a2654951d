#include "guest/snapshot/tracked_tree.hpp"

#include "guest/snapshot/watcher.hpp"

namespace envhost::guest {

TrackedFolder::~TrackedFolder() { watcher.forget(*this); }

void TrackedFolder::doubt(const std::string& entry, Doubt level) {
  Doubt& known = doubts[entry];
  known = std::max(known, level);
  for (TrackedFolder* folder = this; folder->parent != nullptr; folder = folder->parent) {
    if (!folder->parent->doubts.try_emplace(folder->name, Doubt::check).second) {
      break;
    }
  }
}

void TrackedFolder::doubt_all() {
  wholly_doubted = true;
  if (parent != nullptr) {
    parent->doubt(name, Doubt::check);
  }
}

}  // namespace envhost::guest
