#include "trees/sqlite.hpp"

#include <boost/endian/conversion.hpp>
#include <list>

namespace envhost::checkpoint {
namespace {

constexpr std::int64_t largest_wal = 256 * limits::mib;
constexpr std::size_t wal_header_size = 32;
constexpr std::size_t frame_header_size = 24;

std::size_t number_at(std::string_view bytes, std::size_t at) {
  return boost::endian::load_big_u32(reinterpret_cast<const unsigned char*>(&bytes[at]));
}

// Reads a database from its start, with the committed pages of its write-ahead log in place.
class DatabaseReader {
 public:
  DatabaseReader(Transaction& store, const Entry& file, std::string wal)
      : store_{store}, wal_{std::move(wal)} {
    if (file.chunked) {
      chunks_ = read_chunk_list(store, file.id);
    } else {
      unread_ = store.get(file.id).content;
    }
    size_ = file.chunked ? size_of(chunks_) : unread_.size();
    find_committed_pages();
  }

  [[nodiscard]] std::size_t size() const { return size_; }

  // A block is as large as the largest page, so no page lies in two of them.
  static constexpr std::size_t block_size = 64 * limits::kib;

  std::string next_block() {
    while (unread_.size() - used_ < block_size && next_chunk_ < chunks_.size()) {
      unread_.erase(0, std::exchange(used_, 0)) += store_.get_chunk(chunks_[next_chunk_++]);
    }
    std::string block = unread_.substr(used_, block_size);
    used_ += block.size();
    block.resize(std::min(block_size, size_ - offset_));
    for (auto page = pages_.lower_bound(offset_);
         page != pages_.end() && page->first + page->second.size() <= offset_ + block.size();
         ++page) {
      block.replace(page->first - offset_, page->second.size(), page->second);
    }
    offset_ += block.size();
    return block;
  }

 private:
  // A frame from before the log was last reset has another salt.
  void find_committed_pages() {
    const std::string_view wal = wal_;
    const std::size_t page_size = wal.size() > wal_header_size ? number_at(wal, 8) : 0;
    std::map<std::size_t, std::string_view> pending;
    for (std::size_t at = wal_header_size;
         page_size > 0 && at + frame_header_size + page_size <= wal.size() &&
         wal.substr(at + 8, 8) == wal.substr(16, 8) && number_at(wal, at) > 0;
         at += frame_header_size + page_size) {
      pending[(number_at(wal, at) - 1) * page_size] = wal.substr(at + frame_header_size, page_size);
      if (const std::size_t pages_after_commit = number_at(wal, at + 4); pages_after_commit > 0) {
        for (const auto& [offset, page] : std::exchange(pending, {})) {
          pages_[offset] = page;
        }
        size_ = pages_after_commit * page_size;
      }
    }
    // The log is a workspace's file, and can claim any size.
    size_ = std::min<std::size_t>(size_, size_of(chunks_) + unread_.size() + wal.size());
  }

  Transaction& store_;
  std::string wal_;
  std::map<std::size_t, std::string_view> pages_;  // by their offsets in the database
  std::vector<ObjectId> chunks_;
  std::size_t next_chunk_ = 0;
  std::string unread_;
  std::size_t used_ = 0;
  std::size_t size_ = 0;
  std::size_t offset_ = 0;
};

}  // namespace

std::array<std::string, 4> database_files(const std::string& path) {
  std::string database = path;
  for (const std::string_view suffix : {"-wal", "-journal", "-shm"}) {
    if (path.ends_with(suffix)) {
      database.resize(path.size() - suffix.size());
    }
  }
  return {database, database + "-wal", database + "-journal", database + "-shm"};
}

bool is_named_like_a_database(std::string_view path) {
  return path.ends_with(".db") || path.ends_with(".sqlite") || path.ends_with(".sqlite3");
}

bool hold_the_same_pages(Transaction& store, const std::string& name, const Listing& one,
                         const Listing& other) {
  const std::array<std::string, 4> files = database_files(name);
  std::list<DatabaseReader> readers;
  for (const Listing* folder : {&one, &other}) {
    const Entry file = folder->get(files[0]);
    const Entry log = folder->get(files[1]);
    std::optional<std::string> wal = log.is_absent() ? "" : read_content(store, log, largest_wal);
    if (!wal || !file.is_file() || (file.chunked && !has_all_chunks(store, file)) ||
        !folder->get(files[2]).is_absent()) {
      return false;
    }
    readers.emplace_back(store, file, std::move(*wal));
  }
  bool are_alike = readers.front().size() == readers.back().size();
  for (std::size_t at = 0; are_alike && at < readers.front().size();
       at += DatabaseReader::block_size) {
    are_alike = readers.front().next_block() == readers.back().next_block();
  }
  return are_alike;
}

}  // namespace envhost::checkpoint
