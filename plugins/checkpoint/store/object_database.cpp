#include "store/object_database.hpp"

#include "store/libgit2.hpp"

namespace envhost::checkpoint {
namespace {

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
  for (const auto way :
       {&ObjectDatabase::read_if_packed_and_small, &ObjectDatabase::read_if_loose}) {
    if (std::optional<Object> object = (this->*way)(id);
        object && ObjectId::of(object->type, object->content) == id) {
      return std::move(*object);
    }
  }
  return read_with_libgit2(id);
}

std::optional<Object> ObjectDatabase::read_if_packed_and_small(const ObjectId& id) {
  for (const PackIndex& pack : packs()) {
    if (const std::optional<std::uint64_t> offset = pack.offset_of(id)) {
      const Fd file{::open(pack.pack_path().c_str(), O_RDONLY | O_CLOEXEC)};
      return reader_.read_packed(file.get(), *offset);
    }
  }
  return {};
}

std::optional<Object> ObjectDatabase::read_if_loose(const ObjectId& id) {
  const Fd file{::open(loose_path(id).c_str(), O_RDONLY | O_CLOEXEC)};
  if (!file && errno != ENOENT) {
    throw system_failure("cannot read the checkpoints");
  }
  return file ? reader_.read_loose(file.get()) : std::nullopt;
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
  if (read_object(&found, git_packs_.get(), &name) != 0) {
    // What may pass is no damage, and must not lead to anything being deleted.
    if (code_of_errno(errno) == Code::busy || errno == EIO || errno == EACCES) {
      throw system_failure("cannot read the checkpoints");
    }
    throw DamagedStore{store_, id};
  }
  const GitOwner<git_odb_object> object{found, LIBGIT2(git_odb_object_free)};
  return {static_cast<ObjectType>(LIBGIT2(git_odb_object_type)(found)),
          {static_cast<const char*>(LIBGIT2(git_odb_object_data)(found)),
           LIBGIT2(git_odb_object_size)(found)}};
}

}  // namespace envhost::checkpoint
