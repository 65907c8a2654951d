#include "guest/files/read_sets.hpp"

#include "guest/snapshot/file_reader.hpp"
#include "wire/fingerprints.hpp"

namespace envhost::guest {

std::uint64_t version_of(const RegularFile& file) {
  return file.status.st_size <= limits::mib ? hash_of_content(read_whole(file))
                                            : wire::fingerprint_of(file.status);
}

std::optional<SeenFile> ReadSets::find(const Context& context, const std::string& path) const {
  if (!context.read_set) {
    return {};
  }
  const std::lock_guard lock{mutex_};
  const auto place = places_.find({*context.read_set, path});
  return place != places_.end() ? std::optional{place->second->second} : std::nullopt;
}

void ReadSets::note(const Context& context, const std::string& path, SeenFile seen) {
  constexpr std::size_t most_entries = 20'000;
  if (!context.read_set) {
    return;
  }
  const std::lock_guard lock{mutex_};
  const auto [place, is_new] = places_.try_emplace({*context.read_set, path});
  if (!is_new) {
    entries_.erase(place->second);
  }
  place->second = entries_.emplace(entries_.end(), place->first, std::move(seen));
  if (entries_.size() > most_entries) {
    places_.erase(entries_.front().first);
    entries_.pop_front();
  }
}

bool ReadSets::is_stale(const Context& context, const std::string& path,
                        const RegularFile& file) const {
  const std::optional<SeenFile> seen = find(context, path);
  return seen && seen->version != version_of(file);
}

void ReadSets::check_is_fresh(const Context& context, const std::string& path,
                              const RegularFile& file, const std::string& shown) const {
  if (is_stale(context, path, file)) {
    throw Error{Code::conflict,
                in_quotes(shown) +
                    " has changed since you read it, and was left as it is; read all of it again "
                    "with read_file, or change a part with edit_file"};
  }
}

}  // namespace envhost::guest
