#include "capture/mirror.hpp"

namespace envhost::checkpoint {

using Stamp = boost::endian::little_uint64_buf_t;

Mirror::Mirror()
    : top_{.entry = Entry::folder({}), .stale = true, .children = std::make_unique<Nodes>()} {}

Mirror::Mirror(Transaction& store, const ObjectId& tree, std::string_view stamps)
    : top_{.entry = Entry::folder(tree)} {
  load(store, top_, "", stamps);
}

void Mirror::load(Transaction& store, Node& folder, const std::string& prefix,
                  std::string_view& stamps) {
  folder.children = std::make_unique<Nodes>();
  for (const auto& [name, entry] : read_listing(store, folder.entry)) {
    Node& node = folder.children->emplace_hint(folder.children->end(), name, Node{entry})->second;
    ++size_;
    if (entry.state.pristine) {
      continue;
    }
    if (entry.is_folder()) {
      load(store, node, prefix + name + '/', stamps);
    } else if (entry.is_uncaptured()) {
      if (entry.state.reason != SkipReason::cache) {
        uncaptured_[prefix + name] = entry.state.reason;
      }
    } else if (Stamp stamp{}; stamps.size() >= sizeof stamp) {
      stamps.remove_prefix(stamps.copy(reinterpret_cast<char*>(stamp.data()), sizeof stamp));
      node.stamp = stamp.value();
    }
  }
}

void Mirror::adopt_stamps(Transaction& store, Node& folder, const Node& other) {
  for (auto& [name, node] : *folder.children) {
    const auto twin = other.children->find(name);
    if (twin != other.children->end() && node.children && twin->second.children) {
      adopt_stamps(store, node, twin->second);
    } else if (twin != other.children->end() && node.entry == twin->second.entry &&
               (!node.entry.has_stored_chunks() || has_all_chunks(store, node.entry))) {
      node.stamp = twin->second.stamp;
    }
  }
}

void Mirror::set(const std::string& path, const Entry& entry, std::uint64_t stamp) {
  std::vector<Node*> trail{&top_};
  for_each_name(path, [&](std::string_view name, bool is_last) {
    if (!is_last) {
      const auto found = trail.back()->children->find(name);
      if (found == trail.back()->children->end() || !found->second.children) {
        throw Error{Code::internal, "the backend reported a path before its folder"};
      }
      trail.push_back(&found->second);
    }
  });
  Nodes& siblings = *trail.back()->children;
  const auto [place, is_new] = siblings.try_emplace(last_name(path));
  size_ += is_new ? 1 : 0;
  Node& node = place->second;
  node.stamp = stamp;
  const bool is_open = entry.is_folder() && (!entry.state.pristine || entry.id == ObjectId{});
  const Entry whole = is_open && node.children ? Entry{entry.state, node.entry.id} : entry;
  if (std::exchange(node.entry, whole) != whole) {
    for (Node* folder : trail) {
      folder->stale = true;
    }
  }
  uncaptured_.erase(path);
  if (!is_open) {
    forget_children(node, path);
  } else if (!node.children) {
    node.children = std::make_unique<Nodes>();
    node.stale = path != top_path;
  }
  if (entry.is_uncaptured() && entry.state.reason != SkipReason::cache) {
    uncaptured_[path] = entry.state.reason;
  } else if (entry.is_absent()) {
    siblings.erase(place);
    --size_;
  }
}

const Mirror::Node* Mirror::node_at(std::string_view path) const {
  const Node* node = &top_;
  for_each_name(path, [&](std::string_view name, bool /*is_last*/) {
    if (node != nullptr && !path.empty()) {
      const bool is_there = node->children && node->children->contains(name);
      node = is_there ? &node->children->find(name)->second : nullptr;
    }
  });
  return node;
}

Entry Mirror::entry_at(std::string_view path) const {
  const Node* node = node_at(path);
  return node != nullptr ? node->entry : Entry{};
}

std::uint64_t Mirror::stamp_at(std::string_view path) const {
  const Node* node = node_at(path);
  return node != nullptr ? node->stamp : 0;
}

void Mirror::forget_children(Node& node, const std::string& path) {
  if (node.children) {
    for_each(node, path + '/', [this](const std::string& inner, const Node&) {
      uncaptured_.erase(inner);
      --size_;
    });
    node.children.reset();
    node.stale = false;
  }
}

std::optional<ObjectId> Mirror::tree() const {
  return top_.stale ? std::nullopt : std::optional{top_.entry.id};
}

ObjectId Mirror::write(Transaction& store) {
  write(top_, store);
  return top_.entry.id;
}

void Mirror::write(Node& folder, Transaction& store) {
  if (folder.stale) {
    TreeBuilder tree;
    for (auto& [name, node] : *folder.children) {
      write(node, store);
      tree.add(name, node.entry);
    }
    folder.entry.id = std::move(tree).write(store);
    folder.stale = false;
  }
}

std::vector<NotCaptured> Mirror::not_captured() const {
  std::vector<NotCaptured> paths;
  for (auto path = uncaptured_.begin(); path != uncaptured_.end() && paths.size() < 100; ++path) {
    paths.push_back({path->first, path->second});
  }
  return paths;
}

std::string Mirror::records() const {
  std::string bytes;
  for_each(top_, "", [&](const std::string& path, const Node& node) {
    encode({.path = path,
            .state = node.entry.state,
            .stamp = node.stamp,
            .fingerprint = node.entry.fingerprint()},
           bytes);
  });
  return bytes;
}

std::string Mirror::stamps() const {
  std::string bytes;
  for_each(top_, "", [&](const std::string&, const Node& node) {
    if (const Stamp stamp{node.stamp}; node.entry.state.has_content()) {
      bytes.append(reinterpret_cast<const char*>(stamp.data()), sizeof stamp);
    }
  });
  return bytes;
}

void Mirror::for_each(const Node& folder, const std::string& prefix,
                      const std::function<void(const std::string&, const Node&)>& visit) {
  for (const auto& [name, node] : *folder.children) {
    const std::string path = prefix + name;
    visit(path, node);
    if (node.children) {
      for_each(node, path + '/', visit);
    }
  }
}

}  // namespace envhost::checkpoint
