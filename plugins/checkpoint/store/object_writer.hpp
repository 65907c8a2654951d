// Adds objects to a store, from any number of threads.
#pragma once

#include <atomic>
#include <mutex>

#include "store/object_database.hpp"

namespace envhost::checkpoint {

class ObjectWriter {
 public:
  static constexpr std::size_t many = ~std::size_t{0};

  // A few objects become loose files. Many go into packs, which cost one sync for thousands.
  ObjectWriter(ObjectDatabase& objects, std::size_t expected_count);

  // Stores it unless the store has it.
  ObjectId add(ObjectType type, std::string_view content);
  // Stores it even so, as its present place is about to go.
  void add_again(const ObjectId& id, const Object& object);

  // On return, all have reached the disk. Returns the bytes that they take there.
  std::int64_t finish();

 private:
  void store(const ObjectId& id, ObjectType type, std::string_view content);

  ObjectDatabase& objects_;
  std::mutex mutex_;
  ObjectIds added_;
  std::size_t loose_left_;
  std::vector<std::pair<ObjectId, NewFile>> loose_;
  PackBuilder pack_;
  std::atomic<std::int64_t> bytes_{0};
};

}  // namespace envhost::checkpoint
