#include "capture/capturer.hpp"

#include <boost/crc.hpp>
#include <envhost/base64.hpp>
#include <envhost/operations/forks.hpp>

#include "trees/sqlite.hpp"
#include "wire/boot.hpp"

namespace envhost::checkpoint {
namespace {

// The note has a line with the store's generation, the id of a tree, a CRC of the rest, and the
// stamps of that tree's files.
constexpr std::string_view stamps_note = "stamps";
constexpr std::size_t most_deleted_checked = 1000;
constexpr int tries_at_a_database = 5;

// A power cut can keep a file's new times and lose its new bytes. So the CRC covers the boot's id
// too, and no stamp is trusted after a restart of the machine.
std::string stamps_head(const ObjectId& tree, std::string_view stamps) {
  boost::crc_32_type crc;
  const std::string boot = wire::boot_id();
  crc.process_bytes(boot.data(), boot.size());
  crc.process_bytes(stamps.data(), stamps.size());
  const boost::endian::little_uint32_buf_t bytes{crc.checksum()};
  return std::string{tree.raw()}.append(reinterpret_cast<const char*>(bytes.data()), sizeof bytes);
}

// The mirror as some host last saved it, and the generation of that time.
std::pair<Mirror, std::string> saved_mirror(Transaction& store) {
  const std::string saved = store.read_note(stamps_note).value_or("");
  const std::string_view rest = std::string_view{saved}.substr(saved.find('\n') + 1);
  const std::string_view stamps =
      rest.substr(std::min(rest.size(), ObjectId::size + sizeof(std::uint32_t)));
  const ObjectId tree = ObjectId::from_raw(rest);
  const std::string generation = saved.substr(0, saved.find('\n'));
  try {
    if (rest.starts_with(stamps_head(tree, stamps))) {
      return {Mirror{store, tree, stamps}, generation};
    }
  } catch (const Error& error) {
    // After a clean-up, that tree may rightly be gone.
    if (!is_damage(error) || generation == store.state().generation) {
      throw;
    }
  }
  return {};
}

}  // namespace

void Capturer::load(Transaction& store) {
  if (mirror_ && generation_ == store.state().generation) {
    return;
  }
  std::optional<Mirror> earlier = std::move(mirror_);
  forget();
  try {
    if (!earlier) {
      std::tie(earlier, generation_) = saved_mirror(store);
    }
    if (generation_ == store.state().generation) {
      mirror_ = std::move(earlier);
    } else if (const std::optional<Record> latest = store.find_record([this](const Record& record) {
                 return !record.sandbox || record.session == setup_.session;
               })) {
      mirror_.emplace(store, latest->tree_id(), "").adopt_stamps(store, *earlier);
    } else {
      mirror_.emplace();
    }
  } catch (const Error& error) {
    if (!is_damage(error)) {
      throw;
    }
    recover_from_damage(store);
  }
  generation_ = store.state().generation;
}

void Capturer::forget() {
  mirror_.reset();
  token_.reset();
  postponed_.clear();
}

void Capturer::recover_from_damage(Transaction& store) {
  store.discard_damaged();
  store.remove_note(stamps_note);
  forget();
  mirror_.emplace();
  generation_ = store.state().generation;
}

void Capturer::follow_generation(Transaction& store) {
  generation_ = store.state().generation;
  ++unsaved_stamps_;
}

std::optional<std::string> Capturer::token(Transaction& store) {
  return mirror_ && postponed_.empty() && generation_ == store.state().generation ? token_
                                                                                  : std::nullopt;
}

void Capturer::retry_if_room(Transaction& store) {
  if (room_when_short_ &&
      Room::in(store, settings_).for_any_file > (2 * *room_when_short_) + (256 * limits::kib)) {
    room_when_short_.reset();
    token_.reset();  // the guest takes them for captured, and must be told otherwise
  }
}

Capture Capturer::capture(Transaction& store, const RemoteWorkspace& workspace,
                          const ScanOptions& options, bool has_room) {
  load(store);
  std::vector<TreeRecord> records = std::exchange(postponed_, {});
  Capture capture{.facts = scan(store, workspace, options, records)};
  if (!records.empty()) {
    const Room room = has_room ? Room::in(store, settings_) : Room{};
    unsaved_stamps_ += records.size();
    std::set<std::string> databases = databases_in(records);
    settled_.clear();
    last_read_.clear();
    for (int tries = 1; !records.empty(); ++tries) {
      FileIntake intake{store, workspace, *mirror_, room, progress_};
      take_in(store, std::exchange(records, {}), intake, workspace, capture);
      if (!databases.empty()) {
        records = check_databases(store, workspace, databases, tries == tries_at_a_database);
      }
    }
    const bool is_short = std::ranges::any_of(
        mirror_->uncaptured(), [](const auto& path) { return path.second == SkipReason::no_room; });
    room_when_short_ = is_short ? std::min(room_when_short_.value_or(max_json_integer),
                                           std::max<std::int64_t>(room.for_any_file, 0))
                                : std::optional<std::int64_t>{};
  }
  written_ = {};
  is_copy_ = false;
  capture.tree = mirror_->write(store);
  return capture;
}

ScanWorkspace::Result Capturer::scan(Transaction& store, const RemoteWorkspace& workspace,
                                     const ScanOptions& options, std::vector<TreeRecord>& records) {
  PathBudget budget;
  TreeRecordReader reader{[&](TreeRecord& record) {
    budget.count(record);
    records.push_back(std::move(record));
  }};
  ScanWorkspace::Result facts;
  if (options.report != nullptr && token_) {
    reader.write(Channel::data, base64::decode(options.report->records));
    facts = *options.report;  // NOLINT(*-slicing): the records have been taken
  } else if (token_) {
    facts = workspace.call(
        ScanWorkspace{.token = token_, .full = options.full, .targets = options.targets}, nullptr,
        &reader);
  }
  // The guest is a new one, or has lost track.
  if (!facts.token) {
    if (image_ != nullptr) {
      const ObjectId earlier = Image::tree_in(store);
      image_->learn(store, workspace);
      if (earlier != Image::tree_in(store)) {
        mirror_.emplace();  // its pristine folders and its stamps were another image's
      }
    }
    const std::string known = mirror_->records();
    BytesSource source{known};
    facts = workspace.call(ScanWorkspace{.targets = options.targets,
                                         .watch = settings_.detect == Detection::watch,
                                         .include = settings_.include,
                                         .exclude = settings_.exclude,
                                         .caches = settings_.own_folders,
                                         .max_file_size = settings_.max_file_size.bytes},
                           known.empty() ? nullptr : &source, &reader);
  }
  reader.finish();
  token_ = facts.token;
  return facts;
}

// The records may be those of several scans, so a later one can overrule an earlier.
void Capturer::take_in(Transaction& store, std::vector<TreeRecord> records, FileIntake& intake,
                       const RemoteWorkspace& workspace, Capture& capture) {
  std::map<std::string_view, TreeRecord*> wanted;
  for (TreeRecord& record : records) {
    if (record.payload >= Payload::chunk) {
      throw Error{Code::internal, "the backend sent a chunk in a scan"};
    }
    const bool is_known =
        record.payload == Payload::as_written ||
        (is_copy_ && record.state.has_content() && record.payload == Payload::none);
    const auto written = is_known ? written_.find(record.path) : written_.end();
    if (record.payload == Payload::unchanged) {
      mirror_->set(record.path, mirror_->entry_at(record.path), record.stamp);
      continue;
    }
    wanted.erase(record.path);
    const Entry of_image =
        image_ != nullptr && (record.stamp == image_stamp || record.state.pristine)
            ? image_->entry_for(store, record)
            : Entry{};
    if (!of_image.is_absent()) {
      mirror_->set(record.path, of_image, record.stamp);
    } else if (written != written_.end()) {
      Entry entry{record.state, written->second.id, written->second.chunked};
      if (written->second.link_group() != 0) {
        entry.state.metadata = written->second.state.metadata;  // it stays in its group
      }
      mirror_->set(record.path, entry, record.stamp);
    } else if (record.state.has_content() && record.payload != Payload::whole) {
      wanted[record.path] = &record;
    } else {
      if (!mirror_->entry_at(parent_path(record.path)).is_folder()) {
        continue;  // a postponed record, whose folder has gone since
      }
      if (record.state.kind == NodeKind::absent && capture.deleted.size() < most_deleted_checked &&
          mirror_->stamp_at(record.path) != 0) {
        capture.deleted.push_back(record.path);
      }
      intake.take(record);
    }
  }
  std::vector<TreeRecord> files;
  files.reserve(wanted.size());
  for (const auto& [path, record] : wanted) {
    if (mirror_->entry_at(parent_path(record->path)).is_folder()) {
      files.push_back(std::move(*record));
    }
  }
  wanted = {};
  records = std::vector<TreeRecord>{};
  if (!files.empty()) {
    const bool has_large = std::ranges::any_of(
        files, [](const TreeRecord& file) { return file.size > max_whole_file; });
    intake.fetch(std::move(files), has_large ? host_folder(workspace) : std::nullopt);
  }
  PathBudget::check_paths(mirror_->size());
}

// The SQLite databases of which the records have a file.
std::set<std::string> Capturer::databases_in(const std::vector<TreeRecord>& records) const {
  std::set<std::string> databases;
  for (const TreeRecord& record : records) {
    if (record.state.kind == NodeKind::file && record.payload <= Payload::whole &&
        record.stamp != image_stamp) {
      const std::array<std::string, 4> files = database_files(record.path);
      if (record.path != files[0]
              ? record.path != files[3]
              : is_named_like_a_database(record.path) || mirror_->entry_at(files[1]).is_file()) {
        databases.insert(files[0]);
      }
    }
  }
  return databases;
}

// A file system with coarse times reports a young file at each scan, changed or not. Two equal
// readings of all the files show that they stood so together at the moment between the readings.
bool Capturer::reads_as_before(const std::string& database) {
  const std::array<std::string, 4> files = database_files(database);
  std::array<Entry, 3> read;
  std::ranges::transform(std::span{files}.first(read.size()), read.begin(),
                         [this](const std::string& path) { return mirror_->entry_at(path); });
  return std::exchange(last_read_[database], read) == read;
}

// A copy of a database is sound if its main file stood still while it and its journal were read.
// This scans once more to find out, and keeps in `databases` those that must be read again. One
// that never stands still is left out, since a torn copy is worse than none.
std::vector<TreeRecord> Capturer::check_databases(Transaction& store,
                                                  const RemoteWorkspace& workspace,
                                                  std::set<std::string>& databases,
                                                  bool is_last_try) {
  std::vector<TreeRecord> records;
  scan(store, workspace, {}, records);
  std::set<std::string> torn;
  for (const TreeRecord& record : records) {
    if (databases.contains(record.path) && record.payload != Payload::unchanged &&
        record.state.kind == NodeKind::file) {
      torn.insert(record.path);
    }
  }
  std::erase_if(torn, [this](const std::string& database) { return reads_as_before(database); });
  std::vector<TreeRecord> to_take;
  for (TreeRecord& record : records) {
    const std::string database = database_files(record.path)[0];
    const bool has_been_judged = databases.contains(database) || settled_.contains(database);
    if (!has_been_judged || (torn.contains(database) && !is_last_try) ||
        record.payload == Payload::unchanged) {
      to_take.push_back(std::move(record));
      continue;
    }
    if (torn.contains(record.path)) {
      to_take.push_back({.path = record.path,
                         .state = NodeState::skipped(SkipReason::in_use),
                         .fingerprint = record.fingerprint});
    }
    postponed_.push_back({.path = std::move(record.path),
                          .state = record.state,
                          .size = record.size,
                          .fingerprint = record.fingerprint});
  }
  settled_.merge(databases);
  databases = is_last_try ? std::set<std::string>{} : std::move(torn);
  return to_take;
}

const std::optional<std::string>& Capturer::host_folder(const RemoteWorkspace& workspace) {
  if (!host_folder_) {
    try {
      host_folder_.emplace(workspace.call(LocateWorkspace{}).folder);
    } catch (const Error&) {
      host_folder_.emplace();  // the files then come through the guest
    }
  }
  return *host_folder_;
}

void Capturer::save_stamps(Transaction& store) {
  const std::optional<ObjectId> tree = mirror_ ? mirror_->tree() : std::nullopt;
  if (tree && std::exchange(unsaved_stamps_, 0) > 0) {
    const std::string stamps = mirror_->stamps();
    try {
      store.write_note(stamps_note, generation_ + '\n' + stamps_head(*tree, stamps) + stamps,
                       /*sync=*/false);
    } catch (const Error&) {
      // The next run reads the files again.
    }
  }
}

}  // namespace envhost::checkpoint
