#include "guest/snapshot/file_reader.hpp"

#include <sys/resource.h>

#include "guest/files/regular_file.hpp"
#include "guest/operations.hpp"
#include "guest/snapshot/file_stamp.hpp"
#include "guest/snapshot/folder_trail.hpp"
#include "guest/snapshot/metadata.hpp"
#include "guest/snapshot/record_sender.hpp"
#include "guest/snapshot/writers.hpp"
#include "wire/chunker.hpp"
#include "wire/fingerprints.hpp"

namespace envhost::guest {
namespace {

constexpr int reading_flags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;

// Once the kernel has written a mapped page back, the next store to it dates the file again.
constexpr std::time_t writeback_seconds = 120;

void give_up_reading(TreeRecord& record) {
  record.state = NodeState::skipped(SkipReason::unreadable);
  record.payload = Payload::none;
  record.content.clear();
  record.stamp = 0;
}

void fill_in(TreeRecord& record, int parent, const std::string& name, const struct stat& status,
             const Stamper& stamper) {
  if (record.state.metadata && !record.state.metadata->is_carried()) {
    record.state.metadata = metadata_at(parent, name, status);
  }
  const bool is_link = S_ISLNK(status.st_mode);
  record.state.kind = is_link ? NodeKind::link : NodeKind::file;
  record.state.mode = is_link ? 0 : status.st_mode & ALLPERMS;
  record.size = static_cast<std::uint64_t>(status.st_size);
  record.stamp = stamper.stamp(status);
  record.fingerprint = wire::fingerprint_of(status);
}

// Fills in all but an ordinary file's content. Returns that file, if it is one and can be read.
std::optional<RegularFile> open_for_record(TreeRecord& record, int parent, const std::string& name,
                                           bool local) {
  const Stamper stamper{local};
  record.payload = Payload::none;
  record.content.clear();
  RegularFile file{.fd = Fd{::openat(parent, name.c_str(), reading_flags)}};
  if (!file.fd && code_of_errno(errno) == Code::busy) {
    throw system_failure("cannot read " + in_quotes(record.path));  // no fault of the file's
  }
  if (!file.fd && errno == ELOOP) {
    const std::optional<struct stat> status = stat_at(parent, name);
    if (std::optional<std::string> target = status ? read_link(parent, name) : std::nullopt) {
      fill_in(record, parent, name, *status, stamper);
      record.content = std::move(*target);
      record.payload = Payload::whole;
    } else {
      record.state = {};
    }
  } else if (!file.fd && errno != ENOENT) {
    give_up_reading(record);
  } else if (!file.fd || ::fstat(file.fd.get(), &file.status) != 0 ||
             !S_ISREG(file.status.st_mode)) {
    record.state = {};  // it has gone, or become something else, since it was listed
  } else {
    fill_in(record, parent, name, file.status, stamper);
    // Without a stamp the file is read at every scan, which for a small one costs next to nothing.
    if (record.stamp != 0 && std::time(nullptr) < file.status.st_ctime + writeback_seconds &&
        is_open_for_writing(file.fd.get()) == true &&
        (file.status.st_size <= largest_inline || is_mapped_for_writing(file.status))) {
      record.stamp = 0;
    }
    return file;
  }
  return {};
}

void read_whole(TreeRecord& record, int file) {
  record.content.resize(record.size);
  std::size_t filled = 0;
  for (ssize_t count = 1; filled < record.size && count > 0;
       filled += static_cast<std::size_t>(count)) {
    count = ::read(file, &record.content[filled], record.size - filled);
    if (count < 0) {
      give_up_reading(record);
      return;
    }
  }
  record.content.resize(filled);
  record.payload = Payload::whole;
}

// Serves one read_workspace call.
class BatchReader {
 public:
  explicit BatchReader(Scope& scope) : scope_{scope} {}

  // Read one by one, files that are not cached keep the disk idle between them. So they are read in
  // groups, and each group is asked for at once while reads do reach the disk.
  void add(TreeRecord record) {
    waiting_.push_back(std::move(record));
    if (waiting_.size() == group_size_) {
      send_waiting();
      group_size_ = 64;
    }
  }

  void finish() {
    send_waiting();
    sender_.flush();
  }

 private:
  static long blocks_read() {
    rusage usage{};
    ::getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_inblock;
  }

  void send_waiting() {
    if (const long blocks = blocks_read(); std::exchange(blocks_, blocks) != blocks) {
      for (const TreeRecord& record : waiting_) {
        const Fd file{
            ::openat(trail_.parent_of(record.path), last_name(record.path).c_str(), reading_flags)};
        ::posix_fadvise(file.get(), 0, largest_inline, POSIX_FADV_WILLNEED);
      }
    }
    for (TreeRecord& waiting : waiting_) {
      TreeRecord record = std::move(waiting);
      send(record);
      scope_.session.tracker.note_read(record);
    }
    waiting_.clear();
  }

  void send(TreeRecord& record) {
    const bool wants_content = record.payload != Payload::unchanged;
    const std::string known_chunks = std::exchange(record.content, {});
    const std::optional<RegularFile> file = open(record);
    if (file && !wants_content) {
      record.payload = Payload::unchanged;
    } else if (file && file->status.st_size <= max_whole_file) {
      read_whole(record, file->fd.get());
    } else if (file) {
      record.payload = Payload::chunked;
      sender_.send(record);
      record.payload = Payload::end;
      if (!send_chunks(*file, known_chunks)) {
        give_up_reading(record);
      }
    }
    sender_.send(record);
  }

  std::optional<RegularFile> open(TreeRecord& record) {
    const int parent = trail_.parent_of(record.path);
    if (parent < 0 && code_of_errno(errno) == Code::busy) {
      throw system_failure("cannot read " + in_quotes(record.path));
    }
    if (parent < 0) {
      record.state = errno == EACCES ? NodeState::skipped(SkipReason::unreadable) : NodeState{};
      record.payload = Payload::none;
      return {};
    }
    const std::string name = last_name(record.path);
    const bool local = is_local(parent);
    std::optional<RegularFile> file = open_for_record(record, parent, name, local);
    // A moment's wait earns the file a stamp, and spares the next scan from reading it again.
    if (file && record.stamp == 0 && (!has_waited_ || file->status.st_size > max_whole_file)) {
      has_waited_ = true;
      if (Stamper{local}.is_nearly_old(file->status)) {
        wait_for_clock_tick();
      }
      return open_for_record(record, parent, name, local);
    }
    return file;
  }

  // False if the file cannot be read to its end.
  bool send_chunks(const RegularFile& file, std::string_view known_ids) {
    std::map<wire::ChunkId, std::uint64_t> known;
    wire::ChunkId id{};
    for (std::size_t number = 0; number < known_ids.size() / id.size(); ++number) {
      std::memcpy(id.data(), &known_ids[number * id.size()], id.size());
      known.emplace(id, number);
    }
    wire::Chunker chunker{file.fd.get(), file.status};
    for (std::optional<wire::Chunker::Chunk> chunk;;) {
      scope_.call.throw_if_cancelled();
      try {
        chunk = chunker.next();
      } catch (const Error&) {
        return false;
      }
      if (!chunk) {
        return true;
      }
      if (chunk->bytes.empty()) {
        sender_.send({.payload = Payload::zeros, .size = chunk->size});
      } else if (const auto same =
                     known.empty() ? known.end() : known.find(wire::chunk_id(chunk->bytes));
                 same != known.end()) {
        sender_.send({.payload = Payload::known, .size = same->second});
      } else {
        sender_.send({.payload = Payload::chunk}, chunk->bytes);
      }
    }
  }

  Scope& scope_;
  FolderTrail trail_{scope_.workspace()};
  RecordSender sender_{scope_.sink()};
  std::vector<TreeRecord> waiting_;
  std::size_t group_size_ = 2;  // the first few show whether the files are cached
  long blocks_ = blocks_read();
  bool has_waited_ = false;
};

}  // namespace

void read_inline(TreeRecord& record, int parent, const std::string& name, bool local,
                 std::int64_t largest) {
  const std::optional<RegularFile> file = open_for_record(record, parent, name, local);
  if (file && file->status.st_size <= largest) {
    read_whole(record, file->fd.get());
  }
}

std::uint64_t hash_of_content(std::string_view content) {
  return XXH3_64bits(content.data(), content.size()) | 1U;
}

ReadWorkspace::Result answer(const ReadWorkspace& /*request*/, Scope& scope) {
  BatchReader reader{scope};
  TreeRecordReader{[&](TreeRecord& record) { reader.add(std::move(record)); }}.read_all(
      scope.source());
  reader.finish();
  return {};
}

}  // namespace envhost::guest
