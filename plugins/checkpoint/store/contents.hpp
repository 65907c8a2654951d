// The objects and chunks that a store holds.
#pragma once

#include <atomic>
#include <deque>

#include "store/pack_set.hpp"
#include "store/store.hpp"

struct git_odb;

namespace envhost::checkpoint {

// Its functions are those of Transaction.
class Contents {
 public:
  explicit Contents(const fs::path& store)
      : store_{store},
        objects_{store, "objects/pack", PackKind::objects},
        chunks_{store, "chunks", PackKind::chunks} {}

  // Ends a transaction.
  void close();

  ObjectId put(ObjectType type, std::string_view content);
  bool has(const ObjectId& id) { return objects_.contains(id); }
  Object get(const ObjectId& id);
  void put_chunk(const ObjectId& id, std::string_view bytes);
  bool has_chunk(const ObjectId& id);
  std::string get_chunk(const ObjectId& id);
  std::optional<std::vector<ObjectId>> put_clone(int file);
  [[nodiscard]] bool may_clone() const { return can_clone_; }
  void flush();

  std::int64_t size() { return objects_.size_on_disk() + chunks_.size_on_disk(); }
  [[nodiscard]] std::int64_t added() const { return added_; }
  ObjectSizes sizes();

  void keep_only(const ObjectIds& live);
  void discard_damaged();
  bool needs_compacting() { return objects_.needs_merging() || chunks_.needs_merging(); }
  void compact();
  void share_contents_of(const fs::path& store, bool copies);
  // Moves the loose objects that format 1 and `git gc` leave into a pack, and drops damaged ones.
  void pack_loose_objects();

 private:
  [[nodiscard]] Error damage(const ObjectId& id) const;
  [[nodiscard]] std::optional<Object> get_loose(const ObjectId& id) const;
  Object get_with_libgit2(const ObjectId& id);
  void remember(const ObjectId& id, ObjectType type, std::string_view content);
  void forget();
  PackSet::Rebuild rebuilder();

  fs::path store_;
  PackSet objects_;
  PackSet chunks_;
  std::atomic<std::int64_t> added_{0};
  std::atomic<bool> can_clone_{true};
  // One step compares the same few trees several times. They are kept for one transaction alone,
  // so that damage on the disk is still found.
  std::mutex recent_mutex_;
  std::deque<std::pair<ObjectId, Object>> recent_;
  std::mutex libgit2_mutex_;
  std::shared_ptr<git_odb> git_packs_;
};

}  // namespace envhost::checkpoint
