#include "capture/file_intake.hpp"

#include <linux/openat2.h>
#include <sys/syscall.h>

#include "history/workers.hpp"
#include "wire/chunker.hpp"
#include "wire/fingerprints.hpp"

namespace envhost::checkpoint {
namespace {

constexpr std::size_t batch_files = 512;
constexpr std::uint64_t batch_bytes = 8 * limits::mib;
constexpr std::string_view over_budget_kind = "over_budget";

bool is_large(const TreeRecord& record) { return record.size > max_whole_file; }

void expect_of_backend(bool holds) {
  if (!holds) {
    throw Error{Code::internal, "the backend sent other files than it was asked for"};
  }
}

}  // namespace

void FileIntake::set(const TreeRecord& record, const Entry& entry) {
  const std::lock_guard lock{mutex_};
  mirror_.set(record.path, entry, entry.state.has_content() ? record.stamp : 0);
}

void FileIntake::advance(std::uint64_t bytes) {
  progress_.add(bytes);
  const std::lock_guard lock{mutex_};
  if (const std::optional<Progress> progress = progress_.now();
      progress && Clock::now() >= next_report_) {
    next_report_ = Clock::now() + std::chrono::milliseconds{100};
    workspace_.report(*progress);
  }
}

void FileIntake::take(const TreeRecord& record) {
  if (!record.state.has_content()) {
    set(record, record.state.kind == NodeKind::uncaptured
                    ? Entry::uncaptured(record.state.reason, record.fingerprint)
                    : Entry{record.state});
  } else if (store_.added() + std::ssize(record.content) <=
                 room_.limit_for(record.content.size()) ||
             store_.has(ObjectId::of(ObjectType::blob, record.content))) {
    set(record, {record.state, store_.put(ObjectType::blob, record.content)});
  } else {
    set(record, Entry::uncaptured(SkipReason::no_room, record.fingerprint));
  }
}

void FileIntake::fetch(std::vector<TreeRecord> files,
                       const std::optional<std::string>& host_folder) {
  std::int64_t total = 0;
  for (const TreeRecord& file : files) {
    total += static_cast<std::int64_t>(file.size);
  }
  // If not all will fit, the smallest go first. Otherwise the largest do, so that all threads end
  // together.
  const bool fits = total <= room_.for_any_file;
  const auto small = std::ranges::stable_partition(
      files, [&](const TreeRecord& file) { return is_large(file) == fits; });
  if (fits) {
    std::ranges::sort(files.begin(), small.begin(), std::greater{}, &TreeRecord::size);
  } else {
    std::ranges::stable_sort(files, {}, &TreeRecord::size);
  }
  std::vector<std::span<const TreeRecord>> batches;
  for (std::span<const TreeRecord> rest = files; !rest.empty();
       rest = rest.subspan(batches.back().size())) {
    std::size_t count = 1;
    for (std::uint64_t bytes = rest[0].size; count < std::min(rest.size(), batch_files) &&
                                             bytes < batch_bytes && !is_large(rest[0]) &&
                                             !is_large(rest[count]);) {
      bytes += rest[count++].size;
    }
    batches.push_back(rest.first(count));
  }
  progress_.start(total);
  try {
    advance(0);
    for_each_with_spare_workers(batches, [&](std::span<const TreeRecord> batch) {
      if (!is_large(batch[0])) {
        fetch_small(batch);
      } else if (!host_folder || !clone(batch[0], *host_folder)) {
        fetch_large(batch[0]);
      }
    });
    std::ranges::for_each(grown_, [this](const TreeRecord& file) { fetch_large(file); });
  } catch (...) {
    progress_.start(0);
    throw;
  }
  progress_.start(0);
  if (total > 0) {
    workspace_.report({std::string{IntakeProgress::message}, total, total});
  }
}

// Hands on the records about each file, and checks that they are about the right ones.
void FileIntake::read(std::span<const TreeRecord> files, Payload payload,
                      const std::vector<ObjectId>& known,
                      const std::function<void(const TreeRecord&)>& take_record) {
  std::string request;
  for (const TreeRecord& file : files) {
    encode_head({.path = file.path,
                 .state = file.state,
                 .payload = payload,
                 .fingerprint = file.fingerprint},
                known.size() * ObjectId::size, request);
    for (const ObjectId& chunk : known) {
      request += chunk.raw();
    }
  }
  TreeRecordReader reader{[&](const TreeRecord& record) {
    expect_of_backend(!files.empty() && record.state.kind != NodeKind::folder &&
                      (record.payload >= Payload::chunk || record.path == files.front().path));
    take_record(record);
    files = files.subspan(
        record.payload == Payload::chunked || record.payload >= Payload::chunk ? 0 : 1);
  }};
  BytesSource source{request};
  workspace_.call(ReadWorkspace{}, &source, &reader);
  expect_of_backend(files.empty());
}

void FileIntake::fetch_small(std::span<const TreeRecord> files) {
  read(files, Payload::none, {}, [this](const TreeRecord& record) {
    if (record.payload == Payload::chunked) {
      const std::lock_guard lock{mutex_};
      grown_.push_back(record);
    } else if (record.payload <= Payload::whole) {
      expect_of_backend(record.state.has_content() == (record.payload == Payload::whole));
      take(record);
      advance(record.content.size());
    }
  });
}

void FileIntake::fetch_large(const TreeRecord& file) {
  std::unique_lock lock{mutex_};
  const Entry previous = mirror_.entry_at(file.path);
  lock.unlock();
  std::vector<ObjectId> known =
      previous.has_stored_chunks() ? read_chunk_list(store_, previous.id) : std::vector<ObjectId>{};
  std::erase_if(known, [this](const ObjectId& chunk) { return !store_.has_chunk(chunk); });
  // A file that cannot fit is still tried, in case it is all zeros or already stored.
  const bool may_fit =
      store_.added() + static_cast<std::int64_t>(file.size) - size_of(known) <= room_.for_any_file;
  std::int64_t allowance = may_fit ? max_snapshot_file : static_cast<std::int64_t>(wire::max_chunk);
  known.resize(std::min(known.size(), max_whole_file / ObjectId::size));

  std::vector<ObjectId> chunks;
  const auto take_chunk = [&](const TreeRecord& record) {
    if (record.payload == Payload::known) {
      expect_of_backend(record.size < known.size());
      return known[record.size];
    }
    expect_of_backend(std::max<std::uint64_t>(record.size, record.content.size()) <=
                      wire::max_chunk);
    if (record.payload == Payload::zeros) {
      return ObjectId{wire::zeros_id(record.size)};
    }
    const ObjectId id{wire::chunk_id(record.content)};
    const std::int64_t size = store_.has_chunk(id) ? 0 : std::ssize(record.content);
    allowance -= size;
    if (size > 0 && (allowance < 0 || store_.added() + size > room_.for_any_file)) {
      throw Error{Code::too_large, "no room", {.kind = std::string{over_budget_kind}}};
    }
    store_.put_chunk(id, record.content);
    return id;
  };
  try {
    read({&file, 1}, Payload::none, known, [&](const TreeRecord& record) {
      if (record.payload >= Payload::chunk) {
        expect_of_backend(chunks.size() <= max_snapshot_file / wire::min_chunk);
        advance(wire::size_of_chunk(chunks.emplace_back(take_chunk(record)).bytes));
      } else if (record.payload == Payload::end && record.state.has_content()) {
        set(record, {record.state, write_chunk_list(store_, chunks), true});
      } else if (record.payload != Payload::chunked) {
        take(record);
      }
    });
  } catch (const Error& error) {
    if (error.details().kind != over_budget_kind) {
      throw;
    }
    set(file, Entry::uncaptured(SkipReason::no_room, file.fingerprint));
  }
}

// The guest is asked first, since it alone knows whether its user may read the file, and its stamp.
bool FileIntake::clone(const TreeRecord& file, const std::string& host_folder) {
  if (!store_.may_clone()) {
    return false;
  }
  TreeRecord seen;
  read({&file, 1}, Payload::unchanged, {}, [&](const TreeRecord& record) { seen = record; });
  const Fd top{::open(host_folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)};
  open_how how{.flags = O_RDONLY | O_NONBLOCK | O_CLOEXEC,
               .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS};
  const Fd opened{
      static_cast<int>(::syscall(SYS_openat2, top.get(), file.path.c_str(), &how, sizeof how))};
  struct stat status{};
  if (seen.payload != Payload::unchanged || ::fstat(opened.get(), &status) != 0 ||
      !S_ISREG(status.st_mode) || status.st_size <= max_whole_file ||
      wire::fingerprint_of(status) != seen.fingerprint) {
    return false;
  }
  const std::optional<std::vector<ObjectId>> chunks = store_.put_clone(opened.get());
  if (chunks) {
    set(seen, {seen.state, write_chunk_list(store_, *chunks), true});
    advance(file.size);
  }
  return chunks.has_value();
}

}  // namespace envhost::checkpoint
