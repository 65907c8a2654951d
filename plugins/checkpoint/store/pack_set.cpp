#include "store/pack_set.hpp"

#include <envhost/limits.hpp>

#include "store/object_format.hpp"
#include "store/store.hpp"

namespace envhost::checkpoint {
namespace {

constexpr std::size_t most_open_packs = 8;
constexpr std::size_t most_small_packs = 12;
constexpr std::int64_t largest_merged = 32 * limits::mib;

// The index first, so that a crash leaves no index without its pack. `git gc` adds the last three.
void remove_pack(fs::path any_of_its_files) {
  for (const char* extension : {".idx", ".pack", ".bitmap", ".rev", ".mtimes"}) {
    fs::remove(any_of_its_files.replace_extension(extension));
  }
}

}  // namespace

void PackSet::close() {
  full_.clear();
  writer_.reset();
  open_.clear();
  published_.clear();
  is_listed_ = false;
}

// The caller holds the mutex, here and in the next four.
void PackSet::list() {
  if (is_listed_) {
    return;
  }
  std::map<std::string, std::shared_ptr<const Pack>> present;
  damaged_indexes_.clear();
  open_.clear();
  if (::access(folder_.c_str(), F_OK) != 0) {
    fs::create_directories(folder_);
  }
  for (const fs::directory_entry& file : fs::directory_iterator{folder_}) {
    const std::string& path = file.path().native();
    if (!path.ends_with(".idx")) {
      continue;
    }
    const std::string name = path.substr(path.rfind('/') + 1);
    try {
      const auto known = packs_.find(name);
      present[name] =
          known != packs_.end() ? known->second : std::make_shared<const Pack>(path, kind_);
    } catch (const DamagedIndex&) {
      damaged_indexes_.emplace_back(path);
    } catch (...) {
      // A pack that cannot be read holds nothing, so that its objects are stored again.
      if (current_error().code() == Code::busy) {
        throw;
      }
    }
  }
  packs_ = std::move(present);
  is_listed_ = true;
}

void PackSet::publish(PackWriter pack) {
  const fs::path index = std::move(pack).finish(store_, folder_);
  needs_sync_ = true;
  open_.clear();
  published_.push_back(index.filename());
  packs_[index.filename()] = std::make_shared<const Pack>(index, kind_);
}

void PackSet::publish_full() {
  for (FullPack& full : std::exchange(full_, {})) {
    if (full.synced.valid()) {
      full.synced.get();
    }
    publish(std::move(full.writer));
  }
}

PackWriter* PackSet::writer_of(const ObjectId& id) {
  for (FullPack& full : full_) {
    if (full.writer.find(id)) {
      return &full.writer;
    }
  }
  return writer_ && writer_->find(id) ? &*writer_ : nullptr;
}

std::shared_ptr<const Fd> PackSet::open(const Pack& pack) {
  if (const auto found = std::ranges::find(open_, &pack, &decltype(open_)::value_type::first);
      found != open_.end()) {
    return found->second;
  }
  Fd file{::open(pack.path().c_str(), O_RDONLY | O_CLOEXEC)};
  if (!file && errno != ENOENT) {
    throw system_failure("cannot open " + in_quotes(pack.path().native()));
  }
  if (open_.size() == most_open_packs) {
    open_.pop_front();
  }
  return open_.emplace_back(&pack, std::make_shared<const Fd>(std::move(file))).second;
}

bool PackSet::contains(const ObjectId& id) {
  const std::lock_guard lock{mutex_};
  list();
  return writer_of(id) != nullptr || std::ranges::any_of(packs_, [&](const auto& pack) {
           return pack.second->find(id).has_value();
         });
}

bool PackSet::read(const ObjectId& id, const std::function<bool(int, const PackPlace&)>& take) {
  std::vector<std::pair<std::shared_ptr<const Fd>, PackPlace>> copies;
  {
    const std::lock_guard lock{mutex_};
    list();
    if (PackWriter* writer = writer_of(id)) {
      return take(writer->fd(), writer->find(id).value());
    }
    for (const auto& [name, pack] : packs_) {
      if (const std::optional<PackPlace> place = pack->find(id)) {
        copies.emplace_back(open(*pack), *place);
      }
    }
  }
  return std::ranges::any_of(copies, [&](const auto& copy) {
    return *copy.first && take(copy.first->get(), copy.second);
  });
}

void PackSet::add(const ObjectId& id, std::string_view entry, std::uint32_t word) {
  const std::lock_guard lock{mutex_};
  list();
  (writer_ ? *writer_ : writer_.emplace(store_, kind_)).add(id, entry, word);
  if (writer_->is_full()) {
    FullPack& full = full_.emplace_back(std::move(*writer_));
    writer_.reset();
    if (kind_ == PackKind::chunks && full_.size() < most_open_packs) {
      full.synced = std::async(std::launch::async, sync_to_disk, full.writer.fd());
    } else {
      publish_full();
    }
  }
}

void PackSet::add_pack(PackWriter pack) {
  const std::lock_guard lock{mutex_};
  list();
  publish(std::move(pack));
}

void PackSet::flush() {
  publish_full();
  if (writer_) {
    PackWriter last = std::move(*writer_);
    writer_.reset();
    add_pack(std::move(last));
  }
  if (needs_sync_) {
    sync_folder(folder_);
    needs_sync_ = false;
  }
}

std::vector<std::shared_ptr<const Pack>> PackSet::packs() {
  const std::lock_guard lock{mutex_};
  list();
  std::vector<std::shared_ptr<const Pack>> all;
  all.reserve(packs_.size());
  for (const auto& [name, pack] : packs_) {
    all.push_back(pack);
  }
  return all;
}

std::int64_t PackSet::size_on_disk() {
  std::int64_t bytes = 0;
  for (const auto& pack : packs()) {
    bytes += pack->size_on_disk();
  }
  return bytes;
}

// The smallest packs, up to the last that is not twice the size of all the smaller ones together.
std::vector<std::shared_ptr<const Pack>> PackSet::mergeable() {
  std::vector<std::shared_ptr<const Pack>> small = packs();
  std::erase_if(small, [](const auto& pack) { return pack->size_on_disk() > largest_merged; });
  if (small.size() > most_small_packs) {
    std::erase_if(small, [](const auto& pack) { return pack->is_shared(); });
  }
  if (small.size() <= most_small_packs) {
    return {};
  }
  std::ranges::sort(small, {}, &Pack::size_on_disk);
  std::size_t count = 0;
  std::int64_t total = 0;
  for (std::size_t index = 0; index < small.size(); total += small[index++]->size_on_disk()) {
    count = small[index]->size_on_disk() < 2 * total ? index + 1 : count;
  }
  small.resize(count);
  return small;
}

bool PackSet::needs_merging() { return !mergeable().empty(); }

void PackSet::merge(const Rebuild& rebuild) {
  rewrite(mergeable(), [](const PackEntry&) { return true; }, rebuild);
}

// False if there was no room, and the old packs stay.
bool PackSet::rewrite(const std::vector<std::shared_ptr<const Pack>>& old, const Filter& keeps,
                      const Rebuild& rebuild, bool leaves_data) {
  flush();
  published_.clear();
  try {
    for (const auto& pack : old) {
      const Fd file = open_file(pack->path(), O_RDONLY);
      for (const PackEntry& entry : pack->entries()) {
        if (!keeps(entry)) {
          continue;
        }
        const std::string bytes = read_at(file.get(), entry.place.offset, entry.size);
        if (kind_ == PackKind::chunks ? bytes.size() == entry.place.word
                                      : !is_delta(bytes) && crc32_of(bytes) == entry.place.word) {
          add(entry.id, bytes, entry.place.word);
        } else if (const std::optional<std::string> anew = rebuild(entry.id)) {
          add(entry.id, *anew, crc32_of(*anew));
        }
      }
    }
    flush();
  } catch (const Error& error) {
    full_.clear();
    writer_.reset();
    if (!is_no_room(error)) {
      throw;
    }
    return false;
  }
  for (const auto& pack : old) {
    // A pack is named by its content, so the new one may have taken an old one's name.
    if (const std::string name = pack->index_path().filename();
        std::ranges::count(published_, name) == 0) {
      leaves_data ? (void)fs::remove(pack->index_path()) : remove_pack(pack->index_path());
      packs_.erase(name);
    }
  }
  open_.clear();
  return true;
}

void PackSet::sweep(const Filter& keeps, const Rebuild& rebuild) {
  std::vector<std::shared_ptr<const Pack>> worth_rewriting;
  for (const auto& pack : packs()) {
    std::int64_t all = 0;
    std::int64_t kept = 0;
    for (const PackEntry& entry : pack->entries()) {
      all += entry.size + 1;
      kept += keeps(entry) ? entry.size + 1 : 0;
    }
    // Rewriting a pack for a small part of it would make every clean-up rewrite all of them.
    if (all - kept > all / (pack->is_shared() ? 2 : 10)) {
      // Those that need no room go first.
      worth_rewriting.insert(kept == 0 ? worth_rewriting.begin() : worth_rewriting.end(), pack);
    }
  }
  std::ranges::for_each(std::exchange(damaged_indexes_, {}), remove_pack);
  for (const fs::path& path : fs::directory_iterator{folder_}) {
    if (path.extension() == ".pack" && !fs::exists(fs::path{path}.replace_extension(".idx"))) {
      remove_pack(path);
    }
  }
  for (const auto& pack : worth_rewriting) {
    rewrite({pack}, keeps, rebuild);
  }
}

void PackSet::discard(const Filter& is_sound, const Rebuild& rebuild) {
  flush();
  packs_.clear();  // an index may have been damaged since it was opened
  is_listed_ = false;
  for (const auto& pack : packs()) {
    if (!std::ranges::all_of(pack->entries(), is_sound)) {
      // The pack stays until the next clean-up, since git may get more out of it.
      rewrite({pack}, is_sound, rebuild, /*leaves_data=*/true);
    }
  }
}

// A pack that the other store deletes meanwhile is simply not shared.
void PackSet::link_packs_of(const fs::path& store, bool copies) {
  const std::lock_guard lock{mutex_};
  list();
  const auto share = [&](const fs::path& file) {
    const fs::path own = folder_ / file.filename();
    // A crash may have left the pack here without its index.
    const bool is_linked = ::link(file.c_str(), own.c_str()) == 0 || errno == EEXIST;
    if (!is_linked && copies) {
      NewFile copy{store_};
      fs::copy_file(file, path_of_fd(copy.fd()), fs::copy_options::overwrite_existing);
      copy.sync();
      copy.move_to(own);
    }
    return is_linked || copies;
  };
  std::error_code problem;
  for (const fs::path& path :
       fs::directory_iterator{store / folder_.lexically_relative(store_), problem}) {
    const fs::path pack = fs::path{path}.replace_extension(".pack");
    if (path.extension() == ".idx" && share(pack)) {
      share(path);
    }
  }
  sync_folder(folder_);
  is_listed_ = false;
}

}  // namespace envhost::checkpoint
