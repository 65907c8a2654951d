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
  if (!reader_) {
    start_libgit2();
    git_odb* opened = nullptr;
    check_git(git_odb_open(&opened, (store_ / "objects").c_str()), "cannot read the checkpoints");
    reader_.reset(opened, git_odb_free);
  }
  git_oid name{};
  git_oid_fromraw(&name, id.bytes.data());
  git_odb_object* found = nullptr;
  errno = 0;
  if (git_odb_read(&found, reader_.get(), &name) != 0) {
    // What may pass is no damage, and must not lead to anything being deleted.
    if (code_of_errno(errno) == Code::busy || errno == EIO || errno == EACCES) {
      throw system_failure("cannot read the checkpoints");
    }
    throw DamagedStore{store_, id};
  }
  const GitOwner<git_odb_object> object{found, git_odb_object_free};
  return {static_cast<ObjectType>(git_odb_object_type(found)),
          {static_cast<const char*>(git_odb_object_data(found)), git_odb_object_size(found)}};
}

}  // namespace envhost::checkpoint
