#include "store/contents.hpp"

#include <linux/fs.h>
#include <sys/ioctl.h>

#include "git/libgit2.hpp"
#include "store/object_format.hpp"
#include "wire/chunker.hpp"

namespace envhost::checkpoint {
namespace {

// With no way to loose objects, which only read_loose is safe for.
GitOwner<git_odb> open_packs(const fs::path& objects) {
  const std::string attempt = "cannot read the checkpoints";
  git_odb* made = nullptr;
  check_git(LIBGIT2(git_odb_new)(&made), attempt);
  GitOwner<git_odb> database{made, LIBGIT2(git_odb_free)};
  git_odb_backend* packs = nullptr;
  check_git(LIBGIT2(git_odb_backend_pack)(&packs, objects.c_str()), attempt);
  check_git(LIBGIT2(git_odb_add_backend)(made, packs, 1), attempt);
  return database;
}

std::optional<std::string> no_rebuild(const ObjectId& /*id*/) { return {}; }

}  // namespace

void Contents::close() {
  objects_.close();
  chunks_.close();
  git_packs_.reset();
  forget();
  added_ = 0;
}

void Contents::remember(const ObjectId& id, ObjectType type, std::string_view content) {
  constexpr std::size_t most_recent = 32;
  constexpr std::size_t largest_recent = 65536;
  constexpr std::size_t largest_note = 1024;
  if (content.size() <= (type == ObjectType::tree ? largest_recent : largest_note)) {
    const std::lock_guard lock{recent_mutex_};
    if (recent_.size() == most_recent) {
      recent_.pop_back();
    }
    recent_.emplace_front(id, Object{type, std::string{content}});
  }
}

void Contents::forget() {
  const std::lock_guard lock{recent_mutex_};
  recent_.clear();
}

Error Contents::damage(const ObjectId& id) const {
  return {Code::internal,
          "the checkpoint store " + in_quotes(store_.native()) + " is damaged: the object " +
              id.hex() + " is missing or unreadable. Checkpoints taken from now on work",
          {.kind = std::string{damage_kind}}};
}

ObjectId Contents::put(ObjectType type, std::string_view content) {
  const ObjectId id = ObjectId::of(type, content);
  if (!has(id)) {
    const std::string entry = pack_entry(type, content);
    objects_.add(id, entry, crc32_of(entry));
    added_ += std::ssize(entry);
    remember(id, type, content);
  }
  return id;
}

Object Contents::get(const ObjectId& id) {
  {
    const std::lock_guard lock{recent_mutex_};
    if (const auto found = std::ranges::find(recent_, id, &std::pair<ObjectId, Object>::first);
        found != recent_.end()) {
      return found->second;
    }
  }
  std::optional<Object> object;
  const bool is_packed = objects_.read(id, [&](int pack, const PackPlace& place) {
    object = read_packed(pack, place.offset);
    return object && ObjectId::of(object->type, object->content) == id;
  });
  if (!is_packed) {
    object = get_loose(id);
  }
  if (object) {
    remember(id, object->type, object->content);
  }
  return object ? std::move(*object) : get_with_libgit2(id);
}

std::optional<Object> Contents::get_loose(const ObjectId& id) const {
  const fs::path path = store_ / "objects" / id.hex().insert(2, "/");
  const Fd file{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  if (!file && errno != ENOENT) {
    throw system_failure("cannot open " + in_quotes(path.native()));
  }
  std::optional<Object> object = file ? read_loose(file.get()) : std::nullopt;
  return object && ObjectId::of(object->type, object->content) == id ? std::move(object)
                                                                     : std::nullopt;
}

// For the deltas that `git gc` makes.
Object Contents::get_with_libgit2(const ObjectId& id) {
  const std::lock_guard lock{libgit2_mutex_};
  if (!git_packs_) {
    git_packs_ = open_packs(store_ / "objects");
  }
  git_oid name{};
  std::ranges::copy(id.bytes, std::begin(name.id));
  git_odb_object* found = nullptr;
  auto* const read_object = LIBGIT2(git_odb_read);
  errno = 0;
  if (const int outcome = read_object(&found, git_packs_.get(), &name); outcome != 0) {
    if (code_of_errno(errno) == Code::busy || errno == EIO || errno == EACCES) {
      throw system_failure("cannot read the checkpoints");
    }
    if (const git_error* error = LIBGIT2(git_error_last)();
        error != nullptr && (error->klass == GIT_ERROR_OS || error->klass == GIT_ERROR_NOMEMORY)) {
      check_git(outcome, "cannot read the checkpoints");
    }
    throw damage(id);
  }
  const GitOwner<git_odb_object> object{found, LIBGIT2(git_odb_object_free)};
  return {static_cast<ObjectType>(LIBGIT2(git_odb_object_type)(found)),
          {static_cast<const char*>(LIBGIT2(git_odb_object_data)(found)),
           LIBGIT2(git_odb_object_size)(found)}};
}

bool Contents::has_chunk(const ObjectId& id) {
  return wire::is_zeros(id.bytes) || chunks_.contains(id);
}

void Contents::put_chunk(const ObjectId& id, std::string_view bytes) {
  if (!has_chunk(id)) {
    const std::optional<std::string> smaller = compressed_chunk(bytes);
    const std::string_view stored = smaller ? *smaller : bytes;
    chunks_.add(id, stored, static_cast<std::uint32_t>(stored.size()));
    added_ += std::ssize(stored);
  }
}

std::string Contents::get_chunk(const ObjectId& id) {
  const std::size_t size = wire::size_of_chunk(id.bytes);
  if (wire::is_zeros(id.bytes) && size <= wire::max_chunk) {
    return std::string(size, '\0');
  }
  std::optional<std::string> bytes;
  if (!chunks_.read(id, [&](int pack, const PackPlace& place) {
        bytes = read_chunk(pack, place.offset, place.word, size);
        return bytes && wire::chunk_id(*bytes) == id.bytes;
      })) {
    throw damage(id);
  }
  return std::move(*bytes);
}

std::optional<std::vector<ObjectId>> Contents::put_clone(int file) {
  NewFile clone{store_};
  const int fd = clone.fd();
  struct stat status{};
  if (::ioctl(fd, FICLONE, file) != 0 || ::fstat(fd, &status) != 0) {
    can_clone_ = errno != EXDEV && errno != EOPNOTSUPP && errno != ENOTTY;
    return {};
  }
  PackWriter pack{std::move(clone)};
  std::vector<ObjectId> ids;
  // Blocks that only old chunks cover are given up, or each version would keep all of its own.
  off_t unwanted_from = 0;
  const auto give_up_until = [&](off_t end) {
    constexpr off_t block = 64 * limits::kib;
    const off_t start = (unwanted_from + block - 1) / block * block;
    if (const off_t size = (end / block * block) - start; size > 0) {
      ::fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, start, size);
    }
  };
  wire::Chunker chunker{fd, status};
  while (const std::optional<wire::Chunker::Chunk> chunk = chunker.next()) {
    const ObjectId& id = ids.emplace_back(ObjectId{
        chunk->bytes.empty() ? wire::zeros_id(chunk->size) : wire::chunk_id(chunk->bytes)});
    if (!has_chunk(id) && !pack.find(id)) {
      pack.index(
          id, {static_cast<std::uint64_t>(chunk->offset), static_cast<std::uint32_t>(chunk->size)});
      give_up_until(chunk->offset);
      unwanted_from = chunk->offset + static_cast<off_t>(chunk->size);
    }
  }
  if (!pack.empty()) {
    give_up_until(status.st_size);
    chunks_.add_pack(std::move(pack));
  }
  return ids;
}

void Contents::flush() {
  chunks_.flush();
  objects_.flush();
}

ObjectSizes Contents::sizes() {
  constexpr std::int64_t bytes_in_index = 28;
  std::vector<std::shared_ptr<const Pack>> packs = objects_.packs();
  std::ranges::move(chunks_.packs(), std::back_inserter(packs));
  std::size_t count = 0;
  for (const auto& pack : packs) {
    count += pack->count();
  }
  ObjectSizes sizes;
  sizes.reserve(count);
  for (const auto& pack : packs) {
    for (const PackEntry& entry : pack->entries()) {
      sizes.emplace_back(entry.id, static_cast<std::uint32_t>(entry.size + bytes_in_index));
    }
  }
  std::ranges::sort(sizes);
  return sizes;
}

PackSet::Rebuild Contents::rebuilder() {
  return [this](const ObjectId& id) {
    std::optional<std::string> entry;
    survives([&] {
      const Object object = get(id);
      entry = pack_entry(object.type, object.content);
    });
    return entry;
  };
}

void Contents::keep_only(const ObjectIds& live) {
  forget();
  const auto keeps = [&](const PackEntry& entry) { return live.contains(entry.id); };
  chunks_.sweep(keeps, no_rebuild);
  pack_loose_objects();
  objects_.sweep(keeps, rebuilder());
}

void Contents::discard_damaged() {
  forget();
  pack_loose_objects();
  objects_.discard([this](const PackEntry& entry) { return survives([&] { get(entry.id); }); },
                   rebuilder());
  chunks_.discard([this](const PackEntry& entry) { return survives([&] { get_chunk(entry.id); }); },
                  no_rebuild);
}

void Contents::compact() {
  objects_.merge(rebuilder());
  chunks_.merge(no_rebuild);
}

void Contents::share_contents_of(const fs::path& store, bool copies) {
  objects_.link_packs_of(store, copies);
  chunks_.link_packs_of(store, copies);
}

void Contents::pack_loose_objects() {
  std::vector<fs::path> folders;
  try {
    for (const fs::path& folder : fs::directory_iterator{store_ / "objects"}) {
      if (folder.filename().native().size() != 2) {
        continue;
      }
      for (const fs::path& file : fs::directory_iterator{folders.emplace_back(folder)}) {
        const ObjectId id = ObjectId::parse(folder.filename().native() + file.filename().native());
        if (const std::optional<Object> object = get_loose(id)) {
          put(object->type, object->content);
        }
      }
    }
    flush();
  } catch (const Error& error) {
    objects_.close();
    if (!is_no_room(error)) {
      throw;
    }
    return;  // they can be read where they are
  }
  for (const fs::path& folder : folders) {
    fs::remove_all(folder);
  }
}

}  // namespace envhost::checkpoint
