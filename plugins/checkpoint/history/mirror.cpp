#include "history/mirror.hpp"

#include "store/commit_format.hpp"

namespace envhost::checkpoint {

using Stamp = boost::endian::little_uint64_buf_t;

Mirror::Mirror() : top_{.stale = true, .children = std::make_unique<Nodes>()} {}

Mirror::Mirror(ObjectDatabase& objects, const ObjectId& tree, std::string_view stamps)
    : top_{.entry = {.id = tree}} {
  load(objects, top_, "", stamps);
}

void Mirror::load(ObjectDatabase& objects, Node& folder, const std::string& prefix,
                  std::string_view& stamps) {
  folder.children = std::make_unique<Nodes>();
  for (const auto& [name, entry] : read_listing(objects, folder.entry.id)) {
    Node& node = folder.children->emplace_hint(folder.children->end(), name, Node{entry})->second;
    ++size_;
    if (entry.state.kind == NodeKind::folder) {
      load(objects, node, prefix + name + '/', stamps);
    } else if (!entry.state.is_captured()) {
      uncaptured_[prefix + name] = entry.state.reason;
    } else if (Stamp stamp{}; stamps.size() >= sizeof stamp) {
      stamps.remove_prefix(stamps.copy(reinterpret_cast<char*>(stamp.data()), sizeof stamp));
      node.stamp = stamp.value();
    }
  }
}

void Mirror::adopt_stamps(Node& folder, const Node& other) {
  for (auto& [name, node] : *folder.children) {
    const auto twin = other.children->find(name);
    if (twin != other.children->end() && node.children && twin->second.children) {
      adopt_stamps(node, twin->second);
    } else if (twin != other.children->end() && node.entry == twin->second.entry) {
      node.stamp = twin->second.stamp;
    }
  }
}

void Mirror::set(const TreeRecord& record, const ObjectId& content) {
  const NodeKind kind = record.state.kind;
  std::vector<Node*> trail{&top_};
  std::string name;
  for_each_name(record.path, [&](std::string_view part, bool is_last) {
    name = part;
    if (!is_last) {
      const auto found = trail.back()->children->find(part);
      if (found == trail.back()->children->end() || !found->second.children) {
        throw Error{Code::internal, "the backend reported a path before its folder"};
      }
      trail.push_back(&found->second);
    }
  });
  Nodes& siblings = *trail.back()->children;
  const auto [place, is_new] = siblings.try_emplace(name);
  size_ += is_new ? 1 : 0;
  Node& node = place->second;
  node.stamp = record.stamp;
  const Entry entry{record.state, kind == NodeKind::folder ? node.entry.id : content};
  if (std::exchange(node.entry, entry) != entry) {
    for (Node* folder : trail) {
      folder->stale = true;
    }
  }
  uncaptured_.erase(record.path);
  if (kind != NodeKind::folder) {
    forget_children(node, record.path);
  } else if (!node.children) {
    node.children = std::make_unique<Nodes>();
    node.stale = true;
  }
  if (kind == NodeKind::uncaptured) {
    uncaptured_[record.path] = record.state.reason;
  } else if (kind == NodeKind::absent) {
    siblings.erase(place);
    --size_;
  }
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

ObjectId Mirror::write(ObjectWriter& writer) {
  write(top_, writer);
  return top_.entry.id;
}

void Mirror::write(Node& folder, ObjectWriter& writer) {
  if (folder.stale) {
    TreeBuilder tree;
    for (auto& [name, node] : *folder.children) {
      write(node, writer);
      tree.add(name, node.entry);
    }
    folder.entry.id = std::move(tree).write(writer);
    folder.stale = false;
  }
}

std::vector<NotCaptured> Mirror::not_captured() const {
  std::vector<NotCaptured> paths;
  for (auto path = uncaptured_.begin();
       path != uncaptured_.end() && paths.size() < most_not_captured; ++path) {
    paths.push_back({path->first, path->second});
  }
  return paths;
}

std::string Mirror::records() const {
  std::string bytes;
  for_each(top_, "", [&](const std::string& path, const Node& node) {
    encode({path, node.entry.state, node.stamp}, bytes);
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
