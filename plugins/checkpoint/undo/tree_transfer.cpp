#include "undo/tree_transfer.hpp"

#include "history/workers.hpp"
#include "trees/carried_metadata.hpp"
#include "wire/chunker.hpp"

namespace envhost::checkpoint {
namespace {

using Action = TreeTransfer::Action;

constexpr std::size_t files_in_a_call = 200;
constexpr std::uint16_t owners_rights = 0700;

TreeTransfer::Group group_by_inode(const Entry& file) {
  return {file.state.metadata ? file.state.metadata->inode : 0, file.id};
}

// Each name of an image's file has an id of its own.
TreeTransfer::Group group_in_image(const Entry& file) { return {file.link_group(), {}}; }

// Only root could write such a file anew and give it to its owner.
bool is_kept_by_a_move(const Entry& now, const Entry& wanted) {
  const auto& metadata = wanted.state.metadata;
  return wanted.is_file() && metadata && metadata->is_carried() &&
         metadata->uid != PathMetadata::as_folder && metadata->inode == 0 && now.state.metadata &&
         *now.state.metadata == *metadata;
}

class RecordSource final : public Source {
 public:
  RecordSource(Transaction& store, std::vector<std::span<const Action>> parts)
      : store_{store}, parts_{std::move(parts)} {}

  std::size_t read(std::span<char> buffer) override {
    if (sent_ == bytes_.size()) {
      bytes_.clear();
      sent_ = 0;
      while (bytes_.size() < buffer.size() && encode_next()) {
      }
    }
    const std::size_t count = bytes_.copy(buffer.data(), buffer.size(), sent_);
    sent_ += count;
    return count;
  }

 private:
  bool encode_next() {
    if (large_ != nullptr) {
      encode_chunk();
      return true;
    }
    std::erase_if(parts_, [](std::span<const Action> part) { return part.empty(); });
    if (parts_.empty()) {
      return false;
    }
    const Action& action = parts_[0].front();
    parts_[0] = parts_[0].subspan(1);
    if (!action.file.state.has_content()) {
      encode(action.record, bytes_);
      return true;
    }
    whole_ = action.file.chunked ? "" : store_.get(action.file.id).content;
    // Format 1 stored large files whole.
    if (action.file.chunked || std::ssize(whole_) > max_whole_file) {
      chunks_ =
          action.file.chunked ? read_chunk_list(store_, action.file.id) : std::vector<ObjectId>{};
      large_ = &action.record;
      position_ = 0;
      encode({large_->path, large_->state, Payload::chunked}, bytes_);
    } else {
      add(action.record, whole_);
    }
    return true;
  }

  void encode_chunk() {
    if (position_ < whole_.size()) {
      add({.payload = Payload::chunk}, std::string_view{whole_}.substr(position_, wire::max_chunk));
      position_ += wire::max_chunk;
    } else if (position_ >= chunks_.size()) {
      encode({large_->path, large_->state, Payload::end}, bytes_);
      large_ = nullptr;
    } else if (const ObjectId& chunk = chunks_[position_++]; wire::is_zeros(chunk.bytes)) {
      encode({.payload = Payload::zeros, .size = wire::size_of_chunk(chunk.bytes)}, bytes_);
    } else {
      add({.payload = Payload::chunk}, store_.get_chunk(chunk));
    }
  }

  void add(const TreeRecord& record, std::string_view content) {
    encode_head(record, content.size(), bytes_);
    bytes_ += content;
  }

  Transaction& store_;
  std::vector<std::span<const Action>> parts_;
  std::string bytes_;
  std::size_t sent_ = 0;
  // The large file that is being sent, if any.
  const TreeRecord* large_ = nullptr;
  std::string whole_;
  std::vector<ObjectId> chunks_;
  std::size_t position_ = 0;
};

}  // namespace

TreeTransfer::TreeTransfer(Transaction& store, const ObjectId& from, const ObjectId& to,
                           bool is_exact)
    : store_{store}, is_exact_{is_exact} {
  const std::vector<Difference> differences = diff_trees(store, from, to);
  std::set<const Difference*> renamed;
  for (const auto& [old_place, new_place] : find_renames(store, differences)) {
    // The workspace may be another mount, and an overlay renames no folder of the image.
    const bool may_move = !is_exact && !is_in_machine(old_place->path) &&
                          !is_in_machine(new_place->path) &&
                          !(new_place->to.state.metadata && new_place->to.is_folder() &&
                            read_listing(store, new_place->to).empty());
    // Most small files are written anew, so that they are dated now and have no other names.
    if (may_move && (!new_place->to.state.has_content() || new_place->to.chunked ||
                     is_kept_by_a_move(old_place->from, new_place->to))) {
      first_.push_back({{new_place->path, new_place->to.state, Payload::moved, old_place->path}});
      renamed.insert({old_place, new_place});
    }
  }
  for (const Difference& difference : differences) {
    if (renamed.contains(&difference) || difference.to.is_uncaptured() ||
        (difference.path == worktree_folder && !difference.is_of_mode())) {
      continue;
    }
    if (difference.is_of_mode()) {
      last_.push_back({{difference.path, difference.to.state, Payload::unchanged}});
      continue;
    }
    if (difference.from.state.has_content() && difference.to.state.has_content()) {
      overwritten_.push_back(difference);
    } else {
      add_removal(difference);
    }
    add_creation(difference.path, difference.to);
  }
  link_image_names(to);
  link_groups(names_that_stay(to), group_by_inode);
  // A folder is shut only after all that is in it, and a call has whole folders to itself.
  std::ranges::reverse(last_);
  std::ranges::stable_sort(files_, {}, [](const Action& file) {
    return std::string_view{file.record.path}.substr(0, file.record.path.rfind('/') + 1);
  });
}

// On a machine the number of a file's names is part of its state, so only a renaming leaves some of
// them alone. In a workspace the plan has marked the files that have such names.
TreeTransfer::Names TreeTransfer::names_that_stay(const ObjectId& to) const {
  std::map<Group, std::int64_t> missing;
  for (const Action& action : files_) {
    if (const auto key = group_by_inode(action.file); key.first != 0) {
      const PathMetadata& metadata = *action.file.state.metadata;
      if (!metadata.is_carried()) {
        --missing.try_emplace(key, metadata.names).first->second;
      } else if ((metadata.inode & PathMetadata::planned_inode) != 0) {
        missing[key] = 1;
      }
    }
  }
  std::erase_if(missing, [](const auto& file) { return file.second <= 0; });
  Names names;
  if (missing.empty()) {
    return names;
  }
  // A restore since then has given the file another inode, which the name that goes tells.
  std::map<Group, Group> now_and_then;
  for (const auto& [key, count] : missing) {
    now_and_then[key] = key;
    for (const Difference& old : overwritten_) {
      if (old.from.id == key.second && group_by_inode(old.from).first != 0 &&
          !old.from.state.metadata->is_carried()) {
        now_and_then.try_emplace(group_by_inode(old.from), key);
      }
    }
  }
  const std::unordered_map<std::string, Entry> anew = written();
  for_each_leaf(store_, {"", {}, Entry::folder(to)}, [&](const Difference& leaf) {
    for (const auto& key : {group_by_inode(leaf.to), {planned_inode_of(leaf.path), leaf.to.id}}) {
      if (const auto found = now_and_then.find(key);
          found != now_and_then.end() && !anew.contains(leaf.path)) {
        names.try_emplace(found->second, leaf.path);
      }
    }
  });
  return names;
}

// Of the files that share a group, one is written, and the others become links to it. A group that
// has a name in `first_names` gets only links. Group 0 is for files with no other name.
TreeTransfer::Names TreeTransfer::link_groups(Names first_names, Group (*group_of)(const Entry&)) {
  std::erase_if(files_, [&](const Action& action) {
    const Group group = group_of(action.file);
    if (group.first == 0) {
      return false;
    }
    const auto [first, is_new] = first_names.try_emplace(group, action.record.path);
    if (!is_new) {
      add_link(action.record.path, action.file, first->second);
    }
    return !is_new;
  });
  return first_names;
}

// A link to a name that is still the image's would copy that name up alone, and part it from the
// rest. So once one name is written, all that are still to be the image's file are linked to it.
void TreeTransfer::link_image_names(const ObjectId& to) {
  const Names first_names = link_groups({}, group_in_image);
  if (first_names.empty()) {
    return;
  }
  for_each_leaf(store_, {"", {}, Entry::folder(to)}, [&](const Difference& leaf) {
    if (const auto first = first_names.find(group_in_image(leaf.to));
        first != first_names.end() && first->second != leaf.path && !linked_.contains(leaf.path)) {
      add_link(leaf.path, leaf.to, first->second);
      overwritten_.push_back({leaf.path, leaf.to, leaf.to});
    }
  });
}

void TreeTransfer::add_link(const std::string& path, const Entry& file,
                            const std::string& first_name) {
  last_.push_back({{path, file.state, Payload::moved, first_name, /*size=*/1}});
  linked_[path] = file;
}

void TreeTransfer::add_removal(const Difference& difference) {
  const Entry& entry = difference.from;
  for (const auto& [name, inner] : read_listing(store_, entry)) {
    add_removal({difference.path + '/' + name, inner, {}});
  }
  if (!entry.is_absent()) {
    first_.push_back(
        {{difference.path, {}, entry.is_uncaptured() ? Payload::recursive : Payload::none}});
  }
  if (!entry.is_absent() && !entry.is_folder()) {
    overwritten_.push_back(difference);
  }
}

void TreeTransfer::add_creation(const std::string& path, const Entry& entry) {
  if (entry.state.metadata && entry.state.metadata->is_cut()) {
    lacking_attributes_.push_back(path);
  }
  if (entry.state.has_content() && !(path.ends_with(".lock") && is_in_git(parent_path(path)))) {
    files_.push_back({{path, entry.state, Payload::whole}, entry});
    if (entry.state.metadata && entry.state.metadata->modified_ns != 0 && !is_exact_) {
      PathMetadata undated = *entry.state.metadata;
      undated.modified_ns = 0;
      files_.back().record.state.metadata = PathMetadata::shared(std::move(undated));
    }
  } else if (entry.is_folder()) {
    NodeState open = entry.state;
    open.mode |= owners_rights;
    first_.push_back({{path, open}});
    if (open.mode != entry.state.mode) {
      last_.push_back({{path, entry.state, Payload::unchanged}});
    }
    for (const auto& [name, inner] : read_listing(store_, entry)) {
      add_creation(path + '/' + name, inner);
    }
  }
}

std::unordered_map<std::string, Entry> TreeTransfer::written() const {
  std::unordered_map<std::string, Entry> files;
  for (const Action& action : files_) {
    files[action.record.path] = action.file;
  }
  return files;
}

ApplyToWorkspace::Result TreeTransfer::apply(const RemoteWorkspace& workspace) const {
  fetch_image_files(store_, written());
  ApplyToWorkspace::Result outcome;
  std::mutex mutex;
  const auto send_parts = [&](std::vector<std::span<const Action>> parts) {
    RecordSource source{store_, std::move(parts)};
    const ApplyToWorkspace::Result result = workspace.call(ApplyToWorkspace{}, &source);
    const std::lock_guard lock{mutex};
    if (outcome.failures == 0) {
      outcome = result;
    } else {
      outcome.failures += result.failures;
    }
  };
  std::vector<std::span<const Action>> batches;
  for (std::span<const Action> rest = files_; !rest.empty();
       rest = rest.subspan(batches.back().size())) {
    std::size_t count = 1;
    for (bool is_full = false; count < rest.size(); ++count) {
      is_full = is_full || count >= files_in_a_call || rest[count - 1].file.chunked;
      if (is_full &&
          parent_path(rest[count].record.path) != parent_path(rest[count - 1].record.path)) {
        break;
      }
    }
    batches.push_back(rest.first(count));
  }
  if (batches.size() <= 1) {
    send_parts({first_, files_, last_});
  } else {
    send_parts({first_});
    for_each_with_spare_workers(batches,
                                [&](std::span<const Action> batch) { send_parts({batch}); });
    send_parts({last_});
  }
  return outcome;
}

void TreeTransfer::require_contents(const PathHiding& hiding) const {
  for (const auto& [path, entry] : written()) {
    if (entry.has_stored_chunks() && !has_all_chunks(store_, entry)) {
      throw Error{Code::not_found, "that checkpoint's version of " +
                                       in_quotes(hiding.visible_text(shown_path(path))) +
                                       " was dropped to keep the store within [checkpoint] "
                                       "max_store_size; label a checkpoint to keep all of it"};
    }
  }
}

void TreeTransfer::send(const Call& call) const {
  fetch_image_files(store_, written());
  RecordSource source{store_, {first_, files_, last_}};
  std::string buffer(limits::mib / 4, '\0');
  while (const std::size_t count = source.read(buffer)) {
    call.throw_if_cancelled();
    call.output->write(Channel::data, {buffer.data(), count});
  }
}

}  // namespace envhost::checkpoint
