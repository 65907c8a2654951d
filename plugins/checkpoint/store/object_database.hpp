// The objects that a store holds.
#pragma once

#include <list>
#include <memory>

#include "store/object_reader.hpp"
#include "store/pack.hpp"

struct git_odb;

namespace envhost::checkpoint {

// A checkpoint cannot be read or restored whole.
class DamagedStore : public Error {
 public:
  DamagedStore(const fs::path& store, const ObjectId& object)
      : Error{Code::internal,
              "the checkpoint store " + in_quotes(store.native()) + " is damaged: the object " +
                  object.hex() + " is missing or unreadable. Checkpoints taken from now on work"} {}
};

// It sees the packs that were there when it was made, so it is made anew for each locked step.
class ObjectDatabase {
 public:
  explicit ObjectDatabase(fs::path store) : store_{std::move(store)} {}

  [[nodiscard]] const fs::path& store() const { return store_; }
  [[nodiscard]] fs::path loose_path(const ObjectId& id) const;
  [[nodiscard]] std::vector<StoredObject> loose_objects() const;
  const std::list<PackIndex>& packs();
  // Those that packs() has left out.
  [[nodiscard]] const std::vector<fs::path>& damaged_indexes() const { return damaged_indexes_; }

  // Safe from several threads once packs() has been called.
  bool contains(const ObjectId& id);
  // Checks the content against its id. Throws DamagedStore.
  Object read(const ObjectId& id);

 private:
  Object read_with_libgit2(const ObjectId& id);

  fs::path store_;
  std::optional<std::list<PackIndex>> packs_;
  std::vector<fs::path> damaged_indexes_;
  ObjectReader reader_;
  std::shared_ptr<git_odb> git_packs_;
};

}  // namespace envhost::checkpoint
