// The input as a loose object, a packed object and a pack's index, and as the content of objects.
#include <sys/mman.h>

#include "harness.hpp"
#include "store/object_format.hpp"
#include "store/pack.hpp"
#include "text/random_id.hpp"

namespace envhost::fuzz {
namespace {

namespace fs = std::filesystem;
using checkpoint::Object;
using checkpoint::ObjectType;

// One file in memory, under the names of a pack and its index.
struct Store {
  Store() {
    fs::create_directory(folder);
    for (const char* name : {"a.idx", "a.pack"}) {
      fs::create_symlink("/proc/self/fd/" + std::to_string(file.get()), folder / name);
    }
  }
  ~Store() { fs::remove_all(folder); }

  [[nodiscard]] int holding(std::string_view bytes) const {
    require(::ftruncate(file.get(), 0) == 0, "the file can be emptied");
    ::lseek(file.get(), 0, SEEK_SET);
    write_all(file.get(), bytes);
    ::lseek(file.get(), 0, SEEK_SET);
    return file.get();
  }

  fs::path folder = fs::temp_directory_path() / ("envhost-fuzz-" + random_id());
  Fd file = Fd::checked(::memfd_create("store", MFD_CLOEXEC), "cannot make a file");
};

void read_damage(const Store& store, std::string_view damage) {
  const int file = store.holding(damage);
  checkpoint::read_loose(file);
  checkpoint::read_packed(file, 0);
  checkpoint::read_packed(file, damage.size());
  checkpoint::read_chunk(file, 0, damage.size(), 2 * damage.size());
  // Chance seldom gets a zlib stream right.
  if (const auto object = checkpoint::read_loose(store.holding(checkpoint::compressed(damage)))) {
    require(
        checkpoint::object_header(object->type, object->content.size()) + object->content == damage,
        "a loose object is read exactly or not at all");
  }
}

void read_back(const Store& store, std::string_view content) {
  const auto type = static_cast<ObjectType>(1 + Dice{content}.below(3));
  const auto check = [&](const std::optional<Object>& object) {
    require(object && object->type == type && object->content == content,
            "an object reads back as it was written");
  };
  const std::string loose = checkpoint::object_header(type, content.size()).append(content);
  check(checkpoint::read_loose(store.holding(checkpoint::compressed(loose))));
  const std::string entry = checkpoint::pack_entry(type, content);
  check(checkpoint::read_packed(store.holding(entry + entry + entry), entry.size()));
  const std::string chunk = checkpoint::compressed_chunk(content).value_or(std::string{content});
  require(checkpoint::read_chunk(store.holding(chunk), 0, chunk.size(), content.size()) == content,
          "a chunk reads back as it was written");
}

void read_index(const Store& store, std::string_view damage) {
  // Of the table that an index starts with, only the last count is used.
  const std::string start = std::string{"\377tOc\0\0\0\2", 8}.append((255 * 4) + 3, '\0');
  std::ignore = store.holding(start + std::string{damage});
  std::optional<checkpoint::Pack> index;
  try {
    index.emplace(store.folder / "a.idx", checkpoint::PackKind::objects);
  } catch (const checkpoint::DamagedIndex&) {
    return;
  }
  // Once it has opened, nothing throws.
  const std::uintmax_t pack_size = fs::file_size(index->path());
  for (const checkpoint::PackEntry& entry : index->entries()) {
    require(entry.size >= 0 && entry.place.offset + entry.size <= pack_size,
            "every object lies in the pack");
  }
}

}  // namespace

void test(std::string_view input) {
  static const Store store;
  read_damage(store, input);
  read_back(store, input);
  read_index(store, input.substr(0, 20'000));
}

}  // namespace envhost::fuzz
