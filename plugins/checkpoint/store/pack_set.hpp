// The packs in one folder, and the one that is being written.
//
// Every step adds a pack, since that takes three syncs however many objects it has. To keep lookups
// quick, small packs are merged until their sizes form a geometric series, as `git repack
// --geometric` does. Each object is then copied only a logarithmic number of times.
#pragma once

#include <deque>
#include <functional>
#include <future>
#include <list>
#include <map>
#include <mutex>

#include "store/pack.hpp"

namespace envhost::checkpoint {

// contains(), read() and add() are safe from many threads.
class PackSet {
 public:
  // Makes the entry for an object that cannot be copied as it lies. Empty if the object is damaged.
  using Rebuild = std::function<std::optional<std::string>(const ObjectId&)>;
  using Filter = std::function<bool(const PackEntry&)>;

  PackSet(fs::path store, const char* folder, PackKind kind)
      : store_{std::move(store)}, folder_{store_ / folder}, kind_{kind} {}

  // Drops what was not flushed and every descriptor. The next use looks at the folder again.
  void close();

  bool contains(const ObjectId& id);
  // Offers each copy of the entry to `take`, until that returns true.
  bool read(const ObjectId& id, const std::function<bool(int pack, const PackPlace&)>& take);
  void add(const ObjectId& id, std::string_view entry, std::uint32_t word);
  void add_pack(PackWriter pack);
  void flush();

  std::vector<std::shared_ptr<const Pack>> packs();
  std::int64_t size_on_disk();
  bool needs_merging();
  void merge(const Rebuild& rebuild);
  // Rewrites the packs of which `keeps` wants too little. One stays whole if there is no room.
  void sweep(const Filter& keeps, const Rebuild& rebuild);
  // Takes the entries that are not sound out of use, however few they are.
  void discard(const Filter& is_sound, const Rebuild& rebuild);
  void link_packs_of(const fs::path& store, bool copies);

 private:
  // A full pack of chunks is synced while the next one is written. It is published only later,
  // since its index's sync would wait for the next one's data too.
  struct FullPack {
    explicit FullPack(PackWriter full) : writer{std::move(full)} {}

    PackWriter writer;
    std::future<void> synced;
  };

  void list();
  void publish(PackWriter pack);
  void publish_full();
  PackWriter* writer_of(const ObjectId& id);
  std::shared_ptr<const Fd> open(const Pack& pack);
  std::vector<std::shared_ptr<const Pack>> mergeable();
  bool rewrite(const std::vector<std::shared_ptr<const Pack>>& old, const Filter& keeps,
               const Rebuild& rebuild, bool leaves_data = false);

  fs::path store_;
  fs::path folder_;
  PackKind kind_;
  std::mutex mutex_;
  bool is_listed_ = false;
  bool needs_sync_ = false;
  std::map<std::string, std::shared_ptr<const Pack>> packs_;  // by the index's name
  std::vector<fs::path> damaged_indexes_;
  std::vector<std::string> published_;
  std::deque<std::pair<const Pack*, std::shared_ptr<const Fd>>> open_;
  std::optional<PackWriter> writer_;
  std::list<FullPack> full_;
};

}  // namespace envhost::checkpoint
