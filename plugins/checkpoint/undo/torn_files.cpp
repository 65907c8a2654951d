#include "undo/torn_files.hpp"

namespace envhost::checkpoint {
namespace {

constexpr std::size_t sector_size = 512;

// Holds one chunk of a large file at a time.
class SectorReader {
 public:
  SectorReader(Transaction& store, const Entry& file) : store_{store} {
    if (file.chunked) {
      chunks_ = read_chunk_list(store, file.id);
    } else {
      bytes_ = store.get(file.id).content;
    }
  }

  // The last sector may be short, and after it they are empty.
  std::string_view next() {
    while (bytes_.size() - taken_ < sector_size && next_chunk_ < chunks_.size()) {
      bytes_ = bytes_.substr(std::exchange(taken_, 0)) + store_.get_chunk(chunks_[next_chunk_++]);
    }
    const std::string_view sector = std::string_view{bytes_}.substr(taken_, sector_size);
    taken_ += sector.size();
    return sector;
  }

 private:
  Transaction& store_;
  std::vector<ObjectId> chunks_;
  std::size_t next_chunk_ = 0;
  std::string bytes_;
  std::size_t taken_ = 0;
};

bool is_torn_copy(Transaction& store, const Entry& copy, const Entry& original) {
  SectorReader found{store, copy};
  SectorReader wanted{store, original};
  for (std::string_view sector = found.next(); !sector.empty(); sector = found.next()) {
    if (const std::string_view right = wanted.next();
        sector.size() != right.size() ||
        (sector != right && sector.find_first_not_of('\0') != std::string_view::npos)) {
      return false;
    }
  }
  return true;
}

}  // namespace

TreeEdits mend_torn_files(Transaction& store, const ObjectId& from, const ObjectId& to,
                          const ObjectId& now) {
  TreeEdits edits;
  for (const Difference& difference : diff_trees(store, now, to)) {
    if (difference.from.is_file() && difference.to.is_file() && !difference.from.id.is_of_image() &&
        !difference.to.id.is_of_image() &&
        entry_at(store, from, difference.path) != difference.to &&
        is_torn_copy(store, difference.from, difference.to)) {
      edits[difference.path] = difference.to;
    }
  }
  return edits;
}

}  // namespace envhost::checkpoint
