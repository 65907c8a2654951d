#include "capture/image.hpp"

#include <boost/container_hash/hash.hpp>

#include "capture/budget.hpp"
#include "capture/mirror.hpp"
#include "wire/chunker.hpp"
#include "wire/machine.hpp"

namespace envhost::checkpoint {
namespace {

constexpr std::size_t files_in_a_read = 512;
constexpr std::size_t most_listings_kept = 64;

ObjectId image_id_of(const TreeRecord& file) {
  return ObjectId::of_image_file(file.path, file.size,
                                 file.state.metadata ? file.state.metadata->modified_ns : 0);
}

// The names of one file share this number. It is 0 for a file with one name. The size and time are
// in it since an image's layers can lie on several file systems, whose inodes may clash.
std::uint64_t link_group_of(const TreeRecord& file) {
  const PathMetadata* given = file.state.metadata.get();
  if (given == nullptr || given->inode == 0) {
    return 0;
  }
  std::size_t group = given->inode;
  boost::hash_combine(group, file.size);
  boost::hash_combine(group, given->modified_ns);
  return group | 1U;
}

// An overlay breaks a hard link at the first write, and leaves the other names' count as it was. So
// the image's files count as having one name, and only their group tells which are linked.
Entry image_entry_of(const TreeRecord& file, std::uint64_t link_group) {
  Entry entry{file.state, image_id_of(file), file.size > max_whole_file};
  const PathMetadata given = file.state.metadata ? *file.state.metadata : PathMetadata{};
  entry.state.metadata = PathMetadata::shared(
      {.uid = given.uid, .gid = given.gid, .attributes = given.attributes, .inode = link_group});
  return entry;
}

Error other_image(const std::string& path) {
  return {Code::not_found,
          (path.empty() ? "a file" : in_quotes(shown_path(path))) +
              " is not in the environment's image as it was; its name may lead to another image "
              "now, so name the image by its digest"};
}

}  // namespace

ObjectId Image::tree_in(Transaction& store) {
  return ObjectId::parse(store.read_note(note).value_or("").substr(0, 2 * ObjectId::size));
}

std::string Image::id_in(Transaction& store) {
  const std::string text = store.read_note(note).value_or("");
  return text.substr(text.find(' ') + 1);
}

void Image::learn(Transaction& store, const RemoteWorkspace& workspace) {
  listings_.clear();
  tree_ = tree_in(store);
  const std::string known = store.has(tree_) ? id_in(store) : "";
  Mirror listed;
  PathBudget budget;
  TreeRecordReader reader{[&](const TreeRecord& record) {
    budget.count(record);
    if (record.stamp == image_stamp) {
      listed.set(record.path, image_entry_of(record, link_group_of(record)));
    } else if (record.payload == Payload::whole) {
      listed.set(record.path, {record.state, store.put(ObjectType::blob, record.content)});
    } else if (record.state.kind == NodeKind::uncaptured) {
      listed.set(record.path, Entry::uncaptured(record.state.reason, record.fingerprint));
    } else if (record.state.kind == NodeKind::folder) {
      listed.set(record.path, {record.state});
    }
  }};
  if (const std::string id = workspace.call(wire::ListImage{known}, nullptr, &reader).image;
      id != known) {
    tree_ = listed.write(store);
    store.flush();
    store.write_note(note, tree_.hex() + ' ' + id, /*sync=*/true);
  }
  store.set_image_ref(tree_);
}

Entry Image::listed_entry(Transaction& store, const std::string& path) {
  if (path.empty()) {
    return Entry::folder(tree_);
  }
  const std::string folder = parent_path(path);
  auto found = listings_.find(folder);
  if (found == listings_.end()) {
    Listing listing = read_listing(store, listed_entry(store, folder));
    std::erase_if(listings_, [&](const auto& kept) {
      return listings_.size() > most_listings_kept && !folder.starts_with(kept.first);
    });
    found = listings_.emplace(folder, std::move(listing)).first;
  }
  return found->second.get(last_name(path));
}

Entry Image::entry_for(Transaction& store, const TreeRecord& record) {
  const Entry listed = listed_entry(store, record.path);
  if (!record.state.pristine) {
    // Another container of the image may have other inodes, so the list's group counts.
    return listed.id == image_id_of(record) ? image_entry_of(record, listed.link_group()) : Entry{};
  }
  if (!listed.is_folder()) {
    throw other_image(record.path);
  }
  return {record.state, listed.id};
}

// Searches the whole list, for the rare caller who knows a file by its id alone.
void Image::find_paths(Transaction& store, std::map<ObjectId, std::string>& wanted) {
  for_each_leaf(store, {"", {}, Entry::folder(tree_)}, [&](const Difference& leaf) {
    if (const auto found = wanted.find(leaf.to.id); found != wanted.end()) {
      found->second = leaf.path;
    }
  });
}

void Image::fetch(Transaction& store, const RemoteWorkspace& workspace,
                  std::span<ImageFile> files) {
  const std::scoped_lock lock{mutex_};
  std::map<ObjectId, std::string> wanted;
  for (const ImageFile& file : files) {
    // A clean-up keeps nothing that was fetched.
    if (const auto known = fetched_.find(file.id);
        known == fetched_.end() || !store.has(known->second.id) ||
        (known->second.chunked && !has_all_chunks(store, known->second))) {
      wanted[file.id] = file.path;
    }
  }
  if (!wanted.empty()) {
    if (const ObjectId tree = tree_in(store); std::exchange(tree_, tree) != tree) {
      listings_.clear();
    }
    std::vector<ImageFile> batch;
    for (bool has_searched = false; batch.size() < wanted.size(); has_searched = true) {
      batch.clear();
      for (const auto& [id, path] : wanted) {
        batch.push_back({path, id});
      }
      std::ranges::sort(batch, {}, &ImageFile::path);
      const auto astray = std::ranges::find_if(batch, [&](const ImageFile& file) {
        return listed_entry(store, file.path).id != file.id;
      });
      if (astray != batch.end()) {
        has_searched ? throw other_image(astray->path) : find_paths(store, wanted);
        batch.clear();
      }
    }
    for (std::size_t start = 0; start < batch.size(); start += files_in_a_read) {
      read(store, workspace,
           std::span{batch}.subspan(start, std::min(files_in_a_read, batch.size() - start)));
    }
    store.flush();
  }
  for (ImageFile& file : files) {
    file.id = fetched_.at(file.id).id;
  }
}

void Image::read(Transaction& store, const RemoteWorkspace& workspace,
                 std::span<const ImageFile> files) {
  std::string request;
  for (const ImageFile& file : files) {
    encode({file.path, {.kind = NodeKind::file, .metadata = PathMetadata::shared({})}}, request);
    fetched_.erase(file.id);
  }
  std::vector<ObjectId> chunks;
  TreeRecordReader reader{[&](const TreeRecord& record) {
    if (record.payload == Payload::chunk) {
      store.put_chunk(chunks.emplace_back(ObjectId{wire::chunk_id(record.content)}),
                      record.content);
    } else if (record.payload == Payload::zeros) {
      chunks.push_back({wire::zeros_id(record.size)});
    } else if (record.payload == Payload::whole && record.state.kind == NodeKind::file) {
      fetched_[image_id_of(record)] = write_content(store, record.content, 0);
    } else if (record.payload == Payload::end && record.state.has_content()) {
      fetched_[image_id_of(record)] = {record.state, write_chunk_list(store, chunks), true};
    } else {
      chunks.clear();
    }
  }};
  BytesSource source{request};
  workspace.call(wire::ReadImage{}, &source, &reader);
  for (const ImageFile& file : files) {
    if (!fetched_.contains(file.id)) {
      throw other_image(file.path);
    }
  }
}

}  // namespace envhost::checkpoint
