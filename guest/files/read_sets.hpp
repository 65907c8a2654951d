// What each client has seen of each file, so that a write from a stale read can be refused.
//
// A model rewrites a file from the text that it read earlier, and would silently drop whatever a
// person added meanwhile. It cannot be relied on to pass a version along, so the guest remembers
// one under the name of the call's read set. A call with no read set is not tracked.
#pragma once

#include <list>
#include <map>
#include <mutex>

#include "guest/files/text_codec.hpp"

namespace envhost::guest {

// Differs whenever the contents do. For a small file it is their hash, so a mere touch is no
// change.
std::uint64_t version_of(const RegularFile& file);

struct SeenFile {
  std::uint64_t version = 0;
  TextEncoding encoding{};
  bool was_lossy = false;
};

// Safe from many threads. `path` is absolute and has no links.
class ReadSets {
 public:
  [[nodiscard]] std::optional<SeenFile> find(const Context& context, const std::string& path) const;
  void note(const Context& context, const std::string& path, SeenFile seen);

  // Whether the file has changed since the client read it.
  [[nodiscard]] bool is_stale(const Context& context, const std::string& path,
                              const RegularFile& file) const;
  // Throws conflict if it has.
  void check_is_fresh(const Context& context, const std::string& path, const RegularFile& file,
                      const std::string& shown) const;

 private:
  using Key = std::pair<std::string, std::string>;
  using Entries = std::list<std::pair<Key, SeenFile>>;

  mutable std::mutex mutex_;
  Entries entries_;  // the oldest first
  std::map<Key, Entries::iterator> places_;
};

}  // namespace envhost::guest
