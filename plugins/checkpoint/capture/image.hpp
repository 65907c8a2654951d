// The image that a machine was made from. The store holds a list of its files, as a tree, and gets
// a file's contents only when an undo or a diff needs them.
#pragma once

#include "history/remote_workspace.hpp"
#include "trees/tree_diff.hpp"

namespace envhost::checkpoint {

// Use it in a transaction.
class Image {
 public:
  // The note has the id of the image's tree, a space, and the image's own id.
  static constexpr std::string_view note = "image";
  // Zero if the store knows no image.
  static ObjectId tree_in(Transaction& store);
  static std::string id_in(Transaction& store);

  // Lists the machine's image, unless the store knows it already.
  void learn(Transaction& store, const RemoteWorkspace& workspace);
  // For a record that claims to be as the image has it. Absent if the image does not bear that out.
  Entry entry_for(Transaction& store, const TreeRecord& record);
  // Serves Transaction::fetch_from_image. Safe from many threads.
  void fetch(Transaction& store, const RemoteWorkspace& workspace, std::span<ImageFile> files);

 private:
  Entry listed_entry(Transaction& store, const std::string& path);
  void find_paths(Transaction& store, std::map<ObjectId, std::string>& wanted);
  void read(Transaction& store, const RemoteWorkspace& workspace, std::span<const ImageFile> files);

  ObjectId tree_;
  // The folders down to the latest path, since records come folder by folder.
  std::map<std::string, Listing> listings_;
  std::mutex mutex_;
  std::map<ObjectId, Entry> fetched_;
};

}  // namespace envhost::checkpoint
