#include "store/object_database.hpp"

#include "store/libgit2.hpp"

namespace envhost::checkpoint {

fs::path ObjectDatabase::loose_path(const ObjectId& id) const {
  return store_.native() + "/objects/" + id.hex().insert(2, "/");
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
      } catch (...) {
        // A damaged pack holds nothing, so that its objects are stored again.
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
  std::optional<Object> object = read_if_small(id);
  return object && ObjectId::of(object->type, object->content) == id ? std::move(*object)
                                                                     : read_with_libgit2(id);
}

std::optional<Object> ObjectDatabase::read_if_small(const ObjectId& id) {
  SmallObjectReader& reader = small_reader_ ? *small_reader_ : small_reader_.emplace();
  const auto open = [](const fs::path& path) {
    return Fd{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  };
  for (const PackIndex& pack : packs()) {
    if (const std::optional<std::uint64_t> offset = pack.offset_of(id)) {
      return reader.read_packed(open(pack.pack_path()).get(), *offset);
    }
  }
  return reader.read_loose(open(loose_path(id)).get());
}

Object ObjectDatabase::read_with_libgit2(const ObjectId& id) {
  if (!reader_) {
    git_odb* opened = nullptr;
    check_git(LIBGIT2(git_odb_open)(&opened, (store_ / "objects").c_str()),
              "cannot read the checkpoints");
    reader_.reset(opened, LIBGIT2(git_odb_free));
  }
  git_oid name{};
  std::ranges::copy(id.bytes, std::begin(name.id));
  git_odb_object* found = nullptr;
  auto* const read_object = LIBGIT2(git_odb_read);
  errno = 0;
  if (read_object(&found, reader_.get(), &name) != 0) {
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
