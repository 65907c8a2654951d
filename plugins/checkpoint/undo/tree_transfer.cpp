#include "undo/tree_transfer.hpp"

#include "history/workers.hpp"
#include "wire/chunker.hpp"

namespace envhost::checkpoint {
namespace {

using Action = TreeTransfer::Action;

constexpr std::size_t files_in_a_call = 200;
constexpr std::uint16_t owners_rights = 0700;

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

TreeTransfer::TreeTransfer(Transaction& store, const ObjectId& from, const ObjectId& to)
    : store_{store} {
  const std::vector<Difference> differences = diff_trees(store, from, to);
  std::set<const Difference*> renamed;
  for (const auto& [old_place, new_place] : find_renames(store, differences)) {
    // A file is written anew, so that it is dated now and has no other names.
    if (!new_place->to.state.has_content() || new_place->to.chunked) {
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
  // A folder is shut only after all that is in it, and a call has whole folders to itself.
  std::ranges::reverse(last_);
  std::ranges::stable_sort(files_, {}, [](const Action& file) {
    return std::string_view{file.record.path}.substr(0, file.record.path.rfind('/') + 1);
  });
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
  if (entry.state.has_content() && !(path.ends_with(".lock") && is_in_git(parent_path(path)))) {
    files_.push_back({{path, entry.state, Payload::whole}, entry});
  } else if (entry.is_folder()) {
    NodeState open = entry.state;
    open.mode |= owners_rights;
    first_.push_back({{path, open}});
    if (open != entry.state) {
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

void TreeTransfer::send(const Call& call) const {
  RecordSource source{store_, {first_, files_, last_}};
  std::string buffer(limits::mib / 4, '\0');
  while (const std::size_t count = source.read(buffer)) {
    call.throw_if_cancelled();
    call.output->write(Channel::data, {buffer.data(), count});
  }
}

}  // namespace envhost::checkpoint
