#include "store/sweep.hpp"

#include <set>
#include <unordered_map>

#include "store/commit_format.hpp"
#include "store/layout.hpp"
#include "store/tree_format.hpp"

namespace envhost::checkpoint {
namespace {

// The index first, so that a crash leaves no index without its pack. `git gc` adds the last three.
void remove_pack(fs::path any_of_its_files) {
  for (const char* extension : {".idx", ".pack", ".bitmap", ".rev", ".mtimes"}) {
    fs::remove(any_of_its_files.replace_extension(extension));
  }
}

// Makes a new pack of the `kept` objects that can be read. False if there is no room for that.
bool pack_again(ObjectDatabase& objects, const std::vector<StoredObject>& kept) {
  try {
    ObjectWriter writer{objects, ObjectWriter::many};
    for (const StoredObject& object : kept) {
      try {
        writer.add_again(object.id, objects.read(object.id));
      } catch (const DamagedStore&) {
        // Left out, so that it is stored again when its content is next seen.
      }
    }
    writer.finish();
  } catch (const Error&) {
    return false;
  }
  return true;
}

class Sweep {
 public:
  explicit Sweep(Store::Lock& store) : store_{store}, objects_{store.objects()} {}

  bool run(const Allowance& allowance) {
    take_inventory();
    choose_survivors(allowance);
    // Nothing may name an object any more by the time that it goes.
    store_.log().drop_before(oldest_kept_);
    update_branches();
    // What lies beneath a damaged tree is unknown, so it goes only when the space is needed.
    if (!is_damaged_ || allowance.bytes != Allowance{}.bytes) {
      remove_loose();
      remove_from_packs();
    }
    return !is_damaged_;
  }

 private:
  void take_inventory() {
    loose_ = objects_.loose_objects();
    for (const StoredObject& object : loose_) {
      sizes_[object.id] = object.bytes;
    }
    for (const PackIndex& pack : objects_.packs()) {
      for (const StoredObject& object : pack.objects()) {
        sizes_[object.id] += object.bytes;
      }
    }
    for (const fs::path& path : fs::directory_iterator{store_.path() / "objects/pack"}) {
      if (path.extension() == ".pack" && !fs::exists(fs::path{path}.replace_extension(".idx"))) {
        remove_pack(path);
      }
    }
  }

  void choose_survivors(Allowance left) {
    store_.log().for_each([&](const Record& record) {
      std::vector<ObjectId> marked;
      mark(record.commit_id(), false, marked);
      mark(record.tree_id(), true, marked);
      left.bytes -= bytes_per_record;
      for (const ObjectId& id : marked) {
        left.bytes -= sizes_[id];
      }
      if ((left.bytes < 0 || --left.checkpoints < 0) && !branches_.empty()) {
        for (const ObjectId& id : marked) {
          live_.erase(id);
        }
        return false;
      }
      oldest_kept_ = record.sequence;
      branches_.try_emplace(record.session, record.commit_id());
      oldest_commits_[record.session] = record.commit_id();
      return true;
    });
  }

  void mark(const ObjectId& id, bool is_tree, std::vector<ObjectId>& marked) {
    if (!live_.insert(id).second) {
      return;
    }
    marked.push_back(id);
    try {
      for (const auto& [inner, is_inner_tree] :
           is_tree ? objects_in_tree(objects_, id) : std::vector<std::pair<ObjectId, bool>>{}) {
        mark(inner, is_inner_tree, marked);
      }
    } catch (const DamagedStore&) {
      is_damaged_ = true;
    }
  }

  void update_branches() {
    std::set<fs::path> wanted;
    for (const auto& [session, commit] : branches_) {
      set_branch(store_.path(), session, commit);
      wanted.insert(store_.path() / branch_of(session));
    }
    for (const fs::directory_entry& branch : fs::directory_iterator{store_.path() / "refs/heads"}) {
      if (!wanted.contains(branch.path())) {
        fs::remove_all(branch);
      }
    }
    // What `git gc` adds would name commits that are about to go.
    for (const char* cache : {"packed-refs", "objects/info"}) {
      fs::remove_all(store_.path() / cache);
    }
    // Tells git that these commits' parents are meant to be gone.
    std::string shallow;
    for (const auto& [session, commit] : oldest_commits_) {
      shallow += commit.hex() + '\n';
    }
    if (!shallow.empty() && read_file(store_.path() / "shallow") != shallow) {
      replace_file(store_.path(), "shallow", shallow);
    }
  }

  void remove_loose() {
    for (const auto& [id, bytes] : loose_) {
      if (!live_.contains(id)) {
        fs::remove(objects_.loose_path(id));
        ::rmdir(objects_.loose_path(id).parent_path().c_str());
      }
    }
  }

  void remove_from_packs() {
    std::ranges::for_each(objects_.damaged_indexes(), remove_pack);
    for (const PackIndex& pack : objects_.packs()) {
      std::vector<StoredObject> kept = pack.objects();
      const std::int64_t all = total_of(kept);
      std::erase_if(kept,
                    [this](const StoredObject& object) { return !live_.contains(object.id); });
      // Rewriting a pack for a tenth of its size would make every sweep rewrite all of them.
      if (all - total_of(kept) > all / 10 && pack_again(objects_, kept)) {
        remove_pack(pack.index_path());
      }
    }
  }

  static std::int64_t total_of(const std::vector<StoredObject>& objects) {
    std::int64_t bytes = 0;
    for (const StoredObject& object : objects) {
      bytes += object.bytes;
    }
    return bytes;
  }

  Store::Lock& store_;
  ObjectDatabase& objects_;
  std::unordered_map<ObjectId, std::int64_t, ObjectId::Hash> sizes_;
  std::vector<StoredObject> loose_;
  ObjectIds live_;
  bool is_damaged_ = false;
  std::int64_t oldest_kept_ = 0;
  std::map<std::string, ObjectId> branches_;
  std::map<std::string, ObjectId> oldest_commits_;
};

std::int64_t measure(const fs::path& store) {
  std::int64_t bytes = 0;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator{store}) {
    bytes += size_on_disk(entry.is_regular_file() ? entry.file_size() : 1);
  }
  return bytes;
}

}  // namespace

bool sweep(Store::Lock& store, const Allowance& allowance) {
  Ledger ledger{.unfinished = true};
  store.set_ledger(ledger);
  store.reopen_objects();
  const bool is_whole = Sweep{store}.run(allowance);
  store.reopen_objects();
  ledger.bytes = measure(store.path());
  ledger.unfinished = false;
  store.set_ledger(ledger);
  return is_whole;
}

void discard_damaged(Store::Lock& store) {
  ObjectDatabase& objects = store.objects();
  const auto is_damaged = [&](const StoredObject& object) {
    try {
      objects.read(object.id);
      return false;
    } catch (const DamagedStore&) {
      return true;
    }
  };
  for (const StoredObject& object : objects.loose_objects()) {
    if (is_damaged(object)) {
      fs::remove(objects.loose_path(object.id));
    }
  }
  for (const PackIndex& pack : objects.packs()) {
    std::vector<StoredObject> sound = pack.objects();
    if (std::erase_if(sound, is_damaged) > 0 && pack_again(objects, sound)) {
      // The pack stays until the next sweep, since git may get more out of it.
      fs::remove(pack.index_path());
    }
  }
  store.reopen_objects();
}

}  // namespace envhost::checkpoint
