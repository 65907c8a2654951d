#include "store/object_writer.hpp"

#include <sys/stat.h>

#include <envhost/limits.hpp>
#include <set>

#include "threads/fan_out.hpp"

namespace envhost::checkpoint {
namespace {

constexpr std::size_t most_loose = 48;
// Small packs are built in memory, and clean-up can rewrite them one at a time.
constexpr std::size_t pack_bytes = 16 * limits::mib;

// A disk answers all the syncs that are waiting with one flush. With no thread to spare, they take
// turns.
void sync_together(const auto& items, const auto& sync) {
  for_each_in_parallel(items, sync, items.size());
}

}  // namespace

ObjectWriter::ObjectWriter(ObjectDatabase& objects, std::size_t expected_count)
    : objects_{objects}, loose_left_{expected_count <= most_loose / 2 ? most_loose : 0} {
  objects_.packs();
}

ObjectId ObjectWriter::add(ObjectType type, std::string_view content) {
  const ObjectId id = ObjectId::of(type, content);
  if (!objects_.contains(id)) {
    store(id, type, content);
  }
  return id;
}

void ObjectWriter::add_again(const ObjectId& id, const Object& object) {
  store(id, object.type, object.content);
}

void ObjectWriter::store(const ObjectId& id, ObjectType type, std::string_view content) {
  std::unique_lock lock{mutex_};
  if (!added_.insert(id).second) {
    return;
  }
  const bool is_loose = loose_left_ > 0;
  loose_left_ -= is_loose ? 1 : 0;
  lock.unlock();
  if (is_loose) {
    const std::string bytes = compressed(object_header(type, content.size()).append(content));
    NewFile file{objects_.store(), bytes};
    bytes_ += size_on_disk(bytes.size());
    lock.lock();
    loose_.emplace_back(id, std::move(file));
    return;
  }
  const PackBuilder::Entry entry = PackBuilder::prepare(id, type, content);
  lock.lock();
  pack_.add(entry);
  if (pack_.size() >= pack_bytes) {
    PackBuilder full = std::exchange(pack_, {});
    lock.unlock();
    bytes_ += std::move(full).save(objects_.store());
  }
}

std::int64_t ObjectWriter::finish() {
  if (!pack_.empty()) {
    bytes_ += std::exchange(pack_, {}).save(objects_.store());
  }
  // An object gets its name only when its content is safe: the name alone later stands for it.
  sync_together(loose_, [](const std::pair<ObjectId, NewFile>& object) { object.second.sync(); });
  std::set<fs::path> folders;
  for (auto& [id, file] : loose_) {
    const fs::path path = objects_.loose_path(id);
    if (folders.insert(path.parent_path()).second &&
        ::mkdir(path.parent_path().c_str(), 0700) == 0) {
      folders.insert(objects_.store() / "objects");
      bytes_ += size_on_disk(1);
    }
    file.move_to(path);
  }
  loose_.clear();
  sync_together(std::vector(folders.begin(), folders.end()), &sync_folder);
  return bytes_.exchange(0);
}

}  // namespace envhost::checkpoint
