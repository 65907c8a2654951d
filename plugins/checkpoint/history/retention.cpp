#include "history/retention.hpp"

#include "capture/image.hpp"
#include "history/forks.hpp"
#include "history/outcomes.hpp"
#include "trees/tree_format.hpp"

namespace envhost::checkpoint {
namespace {

constexpr std::int64_t bytes_per_record = 500;
// However large they are, so that the latest step can always be undone.
constexpr std::int64_t fewest_changes_kept = 2;

std::int64_t record_count(Transaction& store) {
  return store.state().kept_records + store.next_sequence() - store.state().kept_until;
}

class Selection {
 public:
  Selection(Transaction& store, const Settings& settings)
      : store_{store},
        sizes_{store.sizes()},
        bytes_left_{settings.max_store_size.bytes / 3 * 2},
        least_bytes_{settings.max_store_size.bytes / 20},
        changes_left_{settings.max_checkpoints * 3 / 4},
        idle_calls_left_{changes_left_} {}

  void choose(const std::string& site) {
    mark_folder(Image::tree_in(store_), false);
    keep(store_.head(site).value(), /*wholly=*/true);
    // Another site's record may be the newest, and numbers must never be given out twice.
    keep(store_.find_record([](const Record&) { return true; }).value(), /*wholly=*/true);
    store_.for_each_record([&](const Record& record) {
      if (record.is_label() && !record.change) {
        keep(record, /*wholly=*/true);
      }
      return true;
    });
    if (const std::optional<Record> origin = origin_of_fork(store_)) {
      keep(*origin, /*wholly=*/true);
    }
    for (const OpenStep& step : store_.state().open_steps) {
      awaited_.insert(step.sequence);
    }
    store_.for_each_record([&](const Record& record) { return consider(record); });
    for (const ObjectId& list : postponed_) {
      marked_.clear();
      mark_chunks(list);
      if (bytes_left_ < 0) {
        unmark();
        break;
      }
    }
    sizes_ = ObjectSizes{};  // rewriting the packs needs the memory
  }

  Survivors survivors;
  std::int64_t changes = 0;

 private:
  // A step stays whole, so the history is cut only where no kept change awaits its call.
  bool consider(const Record& record) {
    const bool is_needed =
        awaited_.erase(record.sequence) > 0 || (record.change && changes < fewest_changes_kept);
    awaited_.erase(awaited_.upper_bound(record.sequence), awaited_.end());
    if (!record.change && !is_needed && --idle_calls_left_ < 0) {
      return true;
    }
    const bool was_kept = survivors.records.contains(record.sequence);
    keep(record, /*wholly=*/changes < fewest_changes_kept);
    if (!is_needed && changes >= fewest_changes_kept && awaited_.empty() &&
        (bytes_left_ < 0 || (record.change && changes >= changes_left_))) {
      unmark();
      survivors.records.erase(was_kept ? 0 : record.sequence);
      return false;
    }
    if (record.change) {
      // Small steps are worth keeping however much had to be kept before them.
      bytes_left_ =
          ++changes == fewest_changes_kept ? std::max(bytes_left_, least_bytes_) : bytes_left_;
      awaited_.insert(record.change->steps.begin(), record.change->steps.end());
    }
    return true;
  }

  void keep(const Record& record, bool wholly) {
    marked_.clear();
    postponed_before_ = postponed_.size();
    is_whole_ = wholly;
    bytes_left_ -= survivors.records.insert(record.sequence).second ? bytes_per_record : 0;
    mark(record.commit_id());
    mark_folder(record.tree_id(), false);
    if (record.change && record.change->from_id) {
      mark(ObjectId::parse(*record.change->from_id));
      mark_folder(ObjectId::parse(record.change->from_tree.value_or("")), false);
    }
  }

  [[nodiscard]] std::int64_t stored_size(const ObjectId& id) const {
    const auto found = std::ranges::lower_bound(sizes_, id, {}, &ObjectSizes::value_type::first);
    return found != sizes_.end() && found->first == id ? found->second : 0;
  }

  // False if it was marked already.
  bool mark(const ObjectId& id) {
    const bool is_new = survivors.objects.insert(id).second;
    if (is_new) {
      marked_.push_back(id);
      bytes_left_ -= stored_size(id);
    }
    return is_new;
  }

  void unmark() {
    for (const ObjectId& id : marked_) {
      survivors.objects.erase(id);
      bytes_left_ += stored_size(id);
    }
    marked_.clear();
    postponed_.resize(std::min(postponed_.size(), postponed_before_));
  }

  void mark_folder(const ObjectId& tree, bool is_ignored) {
    if (tree == ObjectId{} || !mark(tree)) {
      return;
    }
    surviving_damage([&] {
      if (const std::optional<ObjectId> note = note_of(store_, tree)) {
        mark(*note);
      }
      for (const auto& [name, entry] : read_listing(store_, Entry::folder(tree))) {
        if (entry.id.is_of_image()) {
          continue;
        }
        if (entry.is_folder()) {
          mark_folder(entry.id, is_ignored || entry.state.ignored);
        } else if (entry.state.has_content()) {
          mark(entry.id);
        }
        if (entry.chunked && (is_whole_ || !(is_ignored || entry.state.ignored))) {
          mark_chunks(entry.id);
        } else if (entry.chunked && (postponed_.empty() || postponed_.back() != entry.id)) {
          postponed_.push_back(entry.id);
        }
      }
    });
  }

  void mark_chunks(const ObjectId& list) {
    surviving_damage([&] {
      for (const ObjectId& chunk : read_chunk_list(store_, list)) {
        mark(chunk);
      }
    });
  }

  void surviving_damage(const auto& work) {
    if (!survives(work)) {
      survivors.is_complete = false;
    }
  }

  Transaction& store_;
  ObjectSizes sizes_;
  std::int64_t bytes_left_;
  std::int64_t least_bytes_;
  std::int64_t changes_left_;
  std::int64_t idle_calls_left_;
  std::set<std::int64_t> awaited_;
  std::vector<ObjectId> postponed_;  // the chunk lists of ignored files, newest first
  // These three are about the latest record.
  std::vector<ObjectId> marked_;
  std::size_t postponed_before_ = 0;
  bool is_whole_ = false;
};

}  // namespace

// What the last clean-up had to keep raises each threshold, or every step would start another.
bool needs_clean_up(Transaction& store, const Settings& settings, bool has_grown) {
  const SharedState& state = store.state();
  const std::int64_t most = settings.max_checkpoints;
  const std::int64_t cap = settings.max_store_size.bytes;
  return state.changes > std::max(most, state.kept_changes + (most / 4)) ||
         record_count(store) > std::max(3 * most, state.kept_records + most) ||
         (has_grown && store.size() + (record_count(store) * bytes_per_record) >
                           std::max(cap, state.kept_bytes + (cap / 10)));
}

bool clean_up(Transaction& store, const Settings& settings, const std::string& site) {
  Selection selection{store, settings};
  selection.choose(site);
  // What lies beneath a damaged tree is unknown, so it goes only when the room is needed.
  const bool is_sound = selection.survivors.is_complete;
  selection.survivors.is_complete = is_sound || store.size() > settings.max_store_size.bytes;
  store.keep_only(selection.survivors);
  if (const ObjectId image = Image::tree_in(store); store.has(image)) {
    store.set_image_ref(image);
  }
  keep_outcomes(store, selection.survivors.records);
  SharedState& state = store.state();
  state.changes = state.kept_changes = selection.changes;
  state.kept_records = std::ssize(selection.survivors.records);
  state.kept_until = store.next_sequence();
  state.kept_bytes = store.size() + (state.kept_records * bytes_per_record);
  return is_sound;
}

}  // namespace envhost::checkpoint
