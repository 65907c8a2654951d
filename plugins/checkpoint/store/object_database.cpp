#include "store/object_database.hpp"

#include "store/libgit2.hpp"

namespace envhost::checkpoint {
namespace {

Fd open_if_there(const fs::path& path) {
  Fd file{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  if (!file && errno != ENOENT) {
    throw system_failure("cannot open " + in_quotes(path.native()));
  }
  return file;
}

// With no way to loose objects, which only ObjectReader is safe for.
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

}  // namespace

fs::path ObjectDatabase::loose_path(const ObjectId& id) const {
  return store_.native() + "/objects/" + id.hex().insert(2, "/");
}

std::vector<StoredObject> ObjectDatabase::loose_objects() const {
  std::vector<StoredObject> objects;
  for (const fs::directory_entry& file : fs::recursive_directory_iterator{store_ / "objects"}) {
    const fs::path& path = file.path();
    if (const auto id =
            ObjectId::from_hex(path.parent_path().filename().native() + path.filename().native())) {
      objects.push_back({*id, size_on_disk(file.file_size())});
    }
  }
  return objects;
}

const std::list<PackIndex>& ObjectDatabase::packs() {
  if (!packs_) {
    std::list<PackIndex> packs;
    fs::create_directories(store_ / "objects/pack");
    for (const fs::directory_entry& entry : fs::directory_iterator{store_ / "objects/pack"}) {
      try {
        if (entry.path().extension() == ".idx") {
          packs.emplace_back(entry.path());
        }
      } catch (const DamagedIndex&) {
        damaged_indexes_.push_back(entry.path());
      } catch (...) {
        // A pack that cannot be read holds nothing, so that its objects are stored again.
        if (current_error().code() == Code::busy) {
          throw;
        }
      }
    }
    packs_ = std::move(packs);
  }
  return *packs_;
}

bool ObjectDatabase::contains(const ObjectId& id) {
  return std::ranges::any_of(packs(), [&](const PackIndex& pack) { return pack.contains(id); }) ||
         ::access(loose_path(id).c_str(), F_OK) == 0;
}

Object ObjectDatabase::read(const ObjectId& id) {
  std::optional<Object> object;
  const auto is_sound = [&] { return object && ObjectId::of(object->type, object->content) == id; };
  for (const PackIndex& pack : packs()) {
    if (const std::optional<std::uint64_t> offset = pack.offset_of(id)) {
      const Fd file = open_if_there(pack.pack_path());
      object = file ? reader_.read_packed(file.get(), *offset) : std::nullopt;
      if (is_sound()) {
        return std::move(object.value());
      }
    }
  }
  const Fd file = open_if_there(loose_path(id));
  object = file ? reader_.read_loose(file.get()) : std::nullopt;
  return is_sound() ? std::move(object.value()) : read_with_libgit2(id);
}

Object ObjectDatabase::read_with_libgit2(const ObjectId& id) {
  if (!git_packs_) {
    git_packs_ = open_packs(store_ / "objects");
  }
  git_oid name{};
  std::ranges::copy(id.bytes, std::begin(name.id));
  git_odb_object* found = nullptr;
  auto* const read_object = LIBGIT2(git_odb_read);
  errno = 0;
  if (const int outcome = read_object(&found, git_packs_.get(), &name); outcome != 0) {
    // What may pass is no damage, and must not lead to anything being deleted.
    if (code_of_errno(errno) == Code::busy || errno == EIO || errno == EACCES) {
      throw system_failure("cannot read the checkpoints");
    }
    if (const git_error* error = LIBGIT2(git_error_last)();
        error != nullptr && (error->klass == GIT_ERROR_OS || error->klass == GIT_ERROR_NOMEMORY)) {
      check_git(outcome, "cannot read the checkpoints");
    }
    throw DamagedStore{store_, id};
  }
  const GitOwner<git_odb_object> object{found, LIBGIT2(git_odb_object_free)};
  return {static_cast<ObjectType>(LIBGIT2(git_odb_object_type)(found)),
          {static_cast<const char*>(LIBGIT2(git_odb_object_data)(found)),
           LIBGIT2(git_odb_object_size)(found)}};
}

}  // namespace envhost::checkpoint
