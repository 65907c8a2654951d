#include "history/capturer.hpp"

#include <envhost/streams.hpp>

#include "history/budget.hpp"
#include "store/sweep.hpp"
#include "threads/fan_out.hpp"

namespace envhost::checkpoint {
namespace {

// The id of a tree, a CRC of the rest, and the stamps of that tree's files.
constexpr const char* stamps_file = "envhost-stamps";
constexpr std::size_t stamps_start = ObjectId::size + sizeof(std::uint32_t);

constexpr std::size_t batch_files = 512;
constexpr std::uint64_t batch_bytes = 8 * limits::mib;

std::string stamps_head(const ObjectId& tree, std::string_view stamps) {
  const boost::endian::little_uint32_buf_t crc{crc32_of(stamps)};
  return std::string{tree.raw()}.append(reinterpret_cast<const char*>(crc.data()), sizeof crc);
}

// An empty mirror if there are none that can be used.
Mirror saved_stamps(Store::Lock& store) {
  const std::string saved = read_file(store.path() / stamps_file).value_or("");
  const std::string_view stamps =
      std::string_view{saved}.substr(std::min(saved.size(), stamps_start));
  // Only a tree in the log is sure to have all of its objects.
  const ObjectId tree = ObjectId::from_raw(saved);
  const bool usable =
      saved.starts_with(stamps_head(tree, stamps)) &&
      store.log().find([&](const Record& record) { return record.tree_id() == tree; });
  return usable ? Mirror{store.objects(), tree, stamps} : Mirror{};
}

}  // namespace

// The mirror starts from the session's latest checkpoint, also when another host took that: its
// objects are sure to be there, and what it captured must stay captured.
void Capturer::load(Store::Lock& store) {
  const std::optional<Record>& latest = store.log().latest();
  if (mirror_ && (!mirror_->tree() || (latest && mirror_->tree() == latest->tree_id()))) {
    return;
  }
  std::optional<Mirror> earlier = std::move(mirror_);
  forget();
  try {
    if (!earlier || !latest) {
      earlier = saved_stamps(store);
    }
    if (latest && earlier->tree() != latest->tree_id()) {
      mirror_.emplace(store.objects(), latest->tree_id(), "").adopt_stamps(*earlier);
    } else {
      mirror_ = std::move(earlier);
    }
  } catch (const DamagedStore&) {
    recover_from_damage(store);
  }
}

void Capturer::forget() {
  mirror_.reset();
  token_.reset();
}

void Capturer::recover_from_damage(Store::Lock& store) {
  discard_damaged(store);
  fs::remove(store.path() / stamps_file);
  mirror_.emplace();
  token_.reset();
}

Changes Capturer::look(Store::Lock& store, const RemoteWorkspace& workspace,
                       const Looking& looking) {
  load(store);
  std::optional<Changes> changes = scan(workspace, looking);
  if (!changes) {
    changes = scan(workspace, looking);  // the guest is a new one
  }
  if (!changes) {
    throw Error{Code::internal, "the backend gave no token for its scan"};
  }
  return std::move(*changes);
}

std::optional<Changes> Capturer::scan(const RemoteWorkspace& workspace, const Looking& looking) {
  ScanWorkspace request{.token = std::exchange(token_, std::nullopt),
                        .full = looking.full_scan,
                        .targets = looking.targets};
  std::string known;
  if (!request.token) {
    request.watch = settings_.detect == Detection::watch;
    request.include = settings_.include;
    request.exclude = settings_.exclude;
    request.max_file_size = settings_.max_file_size.bytes;
    known = mirror().records();
  }
  Changes changes;
  Budget budget{settings_};
  TreeRecordReader reader{[&](TreeRecord&& record) {
                            budget.count(record);
                            changes.records.push_back(std::move(record));
                          },
                          settings_.max_file_size.bytes};
  BytesSource source{known};
  const auto result =
      workspace.call(std::move(request), known.empty() ? nullptr : &source, &reader);
  reader.finish();
  token_ = result.token;
  changes.facts = result;
  return token_ ? std::optional{std::move(changes)} : std::nullopt;
}

void Capturer::take_in(Changes changes, const RemoteWorkspace& workspace, ObjectWriter& writer) {
  stamps_unsaved_ = stamps_unsaved_ || !changes.records.empty();
  std::vector<TreeRecord> wanted;
  for (TreeRecord& record : changes.records) {
    if (!record.state.has_content()) {
      mirror().set(record);
    } else if (record.content) {
      mirror().set(record, writer.add(ObjectType::blob, *record.content));
    } else {
      wanted.push_back(std::move(record));
    }
  }
  changes.records = std::vector<TreeRecord>{};
  if (!wanted.empty()) {
    read_contents(wanted, workspace, writer);
  }
  Budget::check_paths(mirror().size());
}

// Each core asks for batches of its own, and hashes and compresses them as they arrive.
void Capturer::read_contents(std::vector<TreeRecord>& wanted, const RemoteWorkspace& workspace,
                             ObjectWriter& writer) {
  bytes_read_ = 0;
  for (const TreeRecord& record : wanted) {
    bytes_wanted_ += static_cast<std::int64_t>(record.size);
  }
  std::mutex mutex;
  std::span<TreeRecord> rest = wanted;
  const auto take_batch = [&] {
    const std::lock_guard lock{mutex};
    std::size_t count = 0;
    for (std::uint64_t bytes = 0;
         count < std::min(rest.size(), batch_files) && bytes < batch_bytes;) {
      bytes += rest[count++].size;
    }
    if (const std::optional<Progress> now = progress()) {
      workspace.cause().report(*now);
    }
    return std::exchange(rest, rest.subspan(count)).first(count);
  };
  in_parallel([&] {
    try {
      for (std::span<TreeRecord> batch; !(batch = take_batch()).empty();) {
        read_batch(batch, workspace, writer, mutex);
      }
    } catch (...) {
      const std::lock_guard lock{mutex};
      rest = {};
      bytes_wanted_ = 0;
      throw;
    }
  });
  bytes_wanted_ = 0;
}

void Capturer::read_batch(std::span<TreeRecord> batch, const RemoteWorkspace& workspace,
                          ObjectWriter& writer, std::mutex& mirror_mutex) {
  const auto expect = [](bool holds) {
    if (!holds) {
      throw Error{Code::internal, "the backend sent other files than it was asked for"};
    }
  };
  std::string request;
  for (const TreeRecord& record : batch) {
    encode(record, request);
  }
  const auto take = [&](const TreeRecord& record) {
    expect(!batch.empty() && record.path == batch.front().path &&
           record.state.kind != NodeKind::folder &&
           record.state.has_content() == record.content.has_value());
    bytes_read_ += static_cast<std::int64_t>(batch.front().size);
    batch = batch.subspan(1);
    const ObjectId id = record.content ? writer.add(ObjectType::blob, *record.content) : ObjectId{};
    const std::lock_guard lock{mirror_mutex};
    mirror().set(record, id);
    if (!record.content) {
      token_.reset();  // the guest still takes it for captured, and must be told otherwise
    }
  };
  TreeRecordReader reader{take, settings_.max_file_size.bytes};
  BytesSource source{request};
  workspace.call(ReadWorkspace{settings_.max_file_size.bytes}, &source, &reader);
  expect(batch.empty());
}

void Capturer::save_stamps(Store::Lock& store) {
  const std::optional<ObjectId> tree = mirror_ ? mirror_->tree() : std::nullopt;
  if (tree && std::exchange(stamps_unsaved_, false)) {
    const std::string stamps = mirror().stamps();
    try {
      NewFile{store.path(), stamps_head(*tree, stamps) + stamps}.move_to(store.path() /
                                                                         stamps_file);
    } catch (const Error&) {
      // The next run reads the files again.
    }
  }
}

std::optional<Progress> Capturer::progress() const {
  const std::int64_t total = bytes_wanted_;
  if (total == 0) {
    return {};
  }
  return Progress{"Saving a checkpoint", std::min<std::int64_t>(bytes_read_, total), total};
}

}  // namespace envhost::checkpoint
