// The workspace as it was last captured, in memory, so that a change rebuilds only its own path.
#pragma once

#include <envhost/operations/checkpoints.hpp>

#include "trees/tree_format.hpp"

namespace envhost::checkpoint {

class Mirror {
 public:
  // An empty workspace that is in no store yet.
  Mirror();
  // A stored tree, with its files' stamps if `stamps` are those of stamps().
  Mirror(Transaction& store, const ObjectId& tree, std::string_view stamps);

  // Takes the stamps of the files that are the same in both, and whose chunks the store still has.
  void adopt_stamps(Transaction& store, const Mirror& other) {
    adopt_stamps(store, top_, other.top_);
  }

  // Throws if the path's folder is not known. A folder's entry needs no id, and a pristine one
  // that has an id is held without what is in it.
  void set(const std::string& path, const Entry& entry, std::uint64_t stamp = 0);
  // An absent entry if there is none.
  [[nodiscard]] Entry entry_at(std::string_view path) const;
  [[nodiscard]] std::uint64_t stamp_at(std::string_view path) const;

  // Empty if something has changed since the last write.
  [[nodiscard]] std::optional<ObjectId> tree() const;
  ObjectId write(Transaction& store);

  [[nodiscard]] std::size_t size() const { return size_; }
  // Caches are not among them.
  [[nodiscard]] const std::map<std::string, SkipReason>& uncaptured() const { return uncaptured_; }
  // The first 100 of those.
  [[nodiscard]] std::vector<NotCaptured> not_captured() const;
  // A record for every path, parents first.
  [[nodiscard]] std::string records() const;
  [[nodiscard]] std::string stamps() const;

 private:
  struct Node;
  using Nodes = std::map<std::string, Node, std::less<>>;

  struct Node {
    Entry entry;
    bool stale = false;  // a folder whose id is out of date
    std::uint64_t stamp = 0;
    std::unique_ptr<Nodes> children;
  };

  void load(Transaction& store, Node& folder, const std::string& prefix, std::string_view& stamps);
  [[nodiscard]] const Node* node_at(std::string_view path) const;
  void forget_children(Node& node, const std::string& path);
  static void adopt_stamps(Transaction& store, Node& folder, const Node& other);
  static void write(Node& folder, Transaction& store);
  static void for_each(const Node& folder, const std::string& prefix,
                       const std::function<void(const std::string&, const Node&)>& visit);

  Node top_;
  std::size_t size_ = 0;
  std::map<std::string, SkipReason> uncaptured_;
};

}  // namespace envhost::checkpoint
