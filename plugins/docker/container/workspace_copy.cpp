#include "container/workspace_copy.hpp"

#include <archive.h>
#include <archive_entry.h>

#include <array>
#include <envhost/error.hpp>
#include <envhost/operations/folders.hpp>
#include <envhost/streams.hpp>
#include <fstream>
#include <future>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "container/copy_base.hpp"
#include "container/guard_mounts.hpp"
#include "link/program_transport.hpp"
#include "link/protected_files.hpp"
#include "paths/real_path.hpp"
#include "wire/tree_copy.hpp"

namespace envhost::docker {
namespace {

namespace fs = std::filesystem;

// Excludes paths from a workspace's copy. All paths but `workspace` are relative to the workspace.
class ArchiveFilter {
 public:
  ArchiveFilter(std::string workspace, std::vector<std::string> excluded)
      : workspace_{std::move(workspace)}, excluded_{std::move(excluded)} {}

  [[nodiscard]] bool excludes_nothing() const { return excluded_.empty(); }

  // Drops the excluded paths from describe_tree's output, so that a merge neither replaces nor
  // deletes them.
  std::string filter_receipt(std::string_view receipt);
  void filter_tar(Source& source, Sink& sink);

  // The excluded paths that differ between the tar and the workspace. Run both filters first.
  [[nodiscard]] std::set<std::string> differing() const;

 private:
  // The excluded path that contains `path`, or null.
  [[nodiscard]] const std::string* excluded_root_of(std::string_view path) const;

  std::string workspace_;
  std::vector<std::string> excluded_;
  std::set<std::string> unmatched_;
};

// Reads one tar stream and writes another.
class TarRelay {
 public:
  TarRelay(Source& source, Sink& sink) : source_{source}, sink_{sink} {
    archive_read_support_format_tar(reader_.get());
    check(archive_read_open(reader_.get(), this, nullptr, receive, nullptr));
    // Unlike pax, the GNU format takes names as bytes, whatever the locale.
    archive_write_set_format_gnutar(writer_.get());
    archive_write_set_bytes_per_block(writer_.get(), 0);
    check(archive_write_open(writer_.get(), this, nullptr, send, nullptr));
  }
  TarRelay(const TarRelay&) = delete;
  TarRelay& operator=(const TarRelay&) = delete;
  // A truncated tar must not get an end marker, or a merge would delete the files that it lacks.
  ~TarRelay() { archive_write_fail(writer_.get()); }

  // Returns null at the end of the archive.
  archive_entry* next() {
    archive_entry* entry = nullptr;
    if (check(archive_read_next_header(reader_.get(), &entry)) != ARCHIVE_EOF) {
      return entry;
    }
    while (source_.read(received_) != 0) {
    }
    check(archive_write_close(writer_.get()));
    return nullptr;
  }

  void pass_on(archive_entry* entry) {
    check(archive_write_header(writer_.get(), entry));
    for (std::string_view bytes = read(); !bytes.empty(); bytes = read()) {
      check(archive_write_data(writer_.get(), bytes.data(), bytes.size()));
    }
  }

  bool is_same(archive_entry* entry, const fs::path& path) {
    std::error_code missing;
    const fs::file_status status = fs::symlink_status(path, missing);
    if (const char* target = archive_entry_symlink(entry)) {
      return fs::read_symlink(path, missing) == target;
    }
    if (archive_entry_filetype(entry) == AE_IFDIR) {
      return fs::is_directory(status);
    }
    if (!fs::is_regular_file(status)) {
      return false;
    }
    std::ifstream file{path, std::ios::binary};
    for (std::string_view bytes = read(); !bytes.empty(); bytes = read()) {
      std::string ours(bytes.size(), '\0');
      if (!file.read(ours.data(), std::ssize(ours)) || ours != bytes) {
        return false;
      }
    }
    return file.peek() == std::ifstream::traits_type::eof();
  }

 private:
  std::string_view read() {
    const la_ssize_t count = archive_read_data(reader_.get(), data_.data(), data_.size());
    check(count < 0 ? ARCHIVE_FATAL : ARCHIVE_OK);
    return {data_.data(), static_cast<std::size_t>(count)};
  }

  static la_ssize_t receive(archive* /*tar*/, void* opaque, const void** bytes) {
    auto& self = *static_cast<TarRelay*>(opaque);
    *bytes = self.received_.data();
    return self.guarded([&] { return self.source_.read(self.received_); });
  }

  static la_ssize_t send(archive* /*tar*/, void* opaque, const void* bytes, std::size_t size) {
    auto& self = *static_cast<TarRelay*>(opaque);
    return self.guarded([&] {
      self.sink_.write(Channel::data, {static_cast<const char*>(bytes), size});
      return size;
    });
  }

  // No exception may pass through libarchive.
  la_ssize_t guarded(const auto& step) {
    try {
      return static_cast<la_ssize_t>(step());
    } catch (...) {
      failure_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  }

  la_ssize_t check(la_ssize_t outcome) {
    if (failure_) {
      std::rethrow_exception(failure_);
    }
    if (outcome < ARCHIVE_WARN || outcome == ARCHIVE_RETRY) {
      throw Error{Code::internal, "the workspace's archive is broken"};
    }
    return outcome;
  }

  Source& source_;
  Sink& sink_;
  std::exception_ptr failure_;
  std::array<char, 65536> received_{};
  std::array<char, 65536> data_{};
  std::unique_ptr<archive, decltype(&archive_read_free)> reader_{archive_read_new(),
                                                                 archive_read_free};
  std::unique_ptr<archive, decltype(&archive_write_free)> writer_{archive_write_new(),
                                                                  archive_write_free};
};

const std::string* ArchiveFilter::excluded_root_of(std::string_view path) const {
  const auto root =
      std::ranges::find_if(excluded_, [&](const std::string& top) { return lies_in(path, top); });
  return root != excluded_.end() ? &*root : nullptr;
}

std::string ArchiveFilter::filter_receipt(std::string_view receipt) {
  std::string kept;
  for (std::size_t end = 0; (end = receipt.find('\0')) != std::string::npos;
       receipt.remove_prefix(end + 1)) {
    const std::string_view line = receipt.substr(0, end);
    if (const std::string_view path = line.substr(line.find(' ') + 1);
        excluded_root_of(path) != nullptr) {
      unmatched_.emplace(path);
    } else {
      kept += receipt.substr(0, end + 1);
    }
  }
  return kept;
}

void ArchiveFilter::filter_tar(Source& source, Sink& sink) {
  TarRelay relay{source, sink};
  while (archive_entry* entry = relay.next()) {
    const char* name = archive_entry_pathname(entry);
    const std::string path =
        (fs::path{name != nullptr ? name : ""} / "").lexically_normal().parent_path();
    if (excluded_root_of(path) == nullptr) {
      relay.pass_on(entry);
    } else if (relay.is_same(entry, fs::path{workspace_} / path)) {
      unmatched_.erase(path);
    } else {
      unmatched_.insert(path);
    }
  }
}

std::set<std::string> ArchiveFilter::differing() const {
  std::set<std::string> tops;
  for (const std::string& path : unmatched_) {
    tops.insert(*excluded_root_of(path));
  }
  return tops;
}

constexpr const char* receipt_path = "/.envhost/copied";
constexpr std::size_t max_receipt_bytes = 1024 * limits::mib;

class GuestClient {
 public:
  GuestClient(std::unique_ptr<link::Transport> transport, wire::Configure configuration,
              int cancel_fd)
      : connection_{std::move(transport), {}, cancel_fd}, cancel_fd_{cancel_fd} {
    call(std::move(configuration));
  }

  template <class Operation>
  typename Operation::Result call(Operation request, Source* input = nullptr,
                                  Sink* output = nullptr) {
    const Result result = connection_.call({.operation = Operation::about.name,
                                            .arguments = to_object(request),
                                            .input = input,
                                            .output = output,
                                            .cancel_fd = cancel_fd_});
    return from_object<typename Operation::Result>(result.object());
  }

 private:
  link::Connection connection_;
  int cancel_fd_;
};

GuestClient start_host_guest(const BackendContext& context, int cancel_fd) {
  return {link::start_local_guest(context.setup.guest_dir),
          {.workspace = context.setup.workspace},
          cancel_fd};
}

// Reads what a producer writes on another thread. If the producer throws, read() throws too, so
// that a failure is not taken for the end.
class ProducerSource final : public Source {
 public:
  explicit ProducerSource(std::function<void(Sink&)> produce) {
    Pipe pipe = Pipe::make();
    done_ = std::async(std::launch::async, [produce = std::move(produce),
                                            write = std::move(pipe.write)]() mutable {
      const Fd end = std::move(write);
      FunctionSink sink{[&](Channel, std::string_view bytes) { write_all(end.get(), bytes); }};
      produce(sink);
    });
    read_ = std::move(pipe.read);
  }

  std::size_t read(std::span<char> buffer) override {
    const std::size_t count = read_some(read_.get(), buffer);
    if (count == 0 && done_.valid()) {
      done_.get();
    }
    return count;
  }

 private:
  std::future<void> done_;
  Fd read_;  // closed first, which ends the producer
};

// Sends on all that is read from it. After a failure, each read throws that failure again.
class PassingSource final : public Source {
 public:
  PassingSource(Source& source, Sink& sink) : source_{source}, sink_{sink} {}

  std::size_t read(std::span<char> buffer) override {
    if (failure_) {
      std::rethrow_exception(failure_);
    }
    try {
      const std::size_t count = source_.read(buffer);
      sink_.write(Channel::data, {buffer.data(), count});
      return count;
    } catch (...) {
      failure_ = std::current_exception();
      throw;
    }
  }

 private:
  Source& source_;
  Sink& sink_;
  std::exception_ptr failure_;
};

std::string archive_url(const std::string& container, const std::string& path) {
  return "/containers/" + container + "/archive?path=" + url_escaped(path);
}

std::string only_file_in(const std::string& tar) {
  const std::unique_ptr<archive, decltype(&archive_read_free)> reader{archive_read_new(),
                                                                      archive_read_free};
  archive_read_support_format_tar(reader.get());
  archive_entry* entry = nullptr;
  std::string bytes(tar.size(), '\0');
  const bool has_entry =
      archive_read_open_memory(reader.get(), tar.data(), tar.size()) == ARCHIVE_OK &&
      archive_read_next_header(reader.get(), &entry) == ARCHIVE_OK;
  const la_ssize_t size =
      has_entry ? archive_read_data(reader.get(), bytes.data(), bytes.size()) : -1;
  if (size < 0) {
    throw Error{Code::internal, "the engine sent a broken archive"};
  }
  bytes.resize(static_cast<std::size_t>(size));
  return bytes;
}

std::optional<std::string> read_receipt(Engine& engine, const std::string& container,
                                        int cancel_fd) {
  std::string tar;
  const auto gather = [&](std::string_view bytes) {
    if (tar.append(bytes).size() > max_receipt_bytes) {
      throw Error{Code::too_large, "the list of copied files is over 1 GiB"};
    }
  };
  const Response response = engine.send(
      {.method = "GET", .path = archive_url(container, receipt_path), .on_data = gather},
      cancel_fd);
  if (response.status == 404) {
    return {};
  }
  response.check("read from the container");
  return only_file_in(tar);
}

// Returns those of `files` and the state folder that lie in the workspace, as relative paths.
std::vector<std::string> excluded_paths(const Setup& setup, std::vector<std::string> files) {
  files.push_back(real_path(setup.state_root));
  std::vector<std::string> paths;
  for (link::Protection& protection : link::protections_for(setup, files)) {
    if (protection.is_read_only) {
      paths.push_back(std::move(protection.path));
    }
  }
  return paths;
}

// Sends the produced tar stream to `sink`, through the filter if any path is excluded.
void send_filtered(ArchiveFilter& filter, const std::function<void(Sink&)>& produce, Sink& sink) {
  if (filter.excludes_nothing()) {
    produce(sink);
    return;
  }
  ProducerSource whole{produce};
  filter.filter_tar(whole, sink);
}

}  // namespace

void copy_workspace_in(const BackendContext& context, const GuestLocation& location,
                       const Call& call) {
  // Only root can write the receipt.
  GuestClient root{
      attach_to_guest(context, location, call.cancel_fd), {.workspace = "/"}, call.cancel_fd};
  try {
    root.call(StatFile{{receipt_path}});
    return;
  } catch (const Error& error) {
    if (error.code() != Code::not_found) {
      throw;
    }
  }
  GuestClient host = start_host_guest(context, call.cancel_fd);
  GuestClient user{attach_to_guest(context, location, call.cancel_fd), location.configuration,
                   call.cancel_fd};
  ArchiveFilter filter{context.setup.workspace, excluded_paths(context.setup, {})};
  const auto pack = [&](Sink& sink) { host.call(ExportArchive{{"."}}, nullptr, &sink); };
  ProducerSource archive{[&](Sink& sink) {
    ProducerSource packed{[&](Sink& inner) { send_filtered(filter, pack, inner); }};
    PassingSource passing{packed, sink};
    CopyBase{context.setup, location.container.id()}.keep(passing);
  }};
  user.call(ImportArchive{{"."}}, &archive);
  ProducerSource receipt{[&](Sink& sink) {
    root.call(wire::DescribeTree{{location.configuration.workspace}}, nullptr, &sink);
  }};
  root.call(WriteFile{{receipt_path}}, &receipt);
}

void copy_workspace_back(const BackendContext& context, const std::string& container,
                         const std::string& working_dir, const Call& call) {
  const std::optional<std::string> receipt =
      read_receipt(context.engine, container, call.cancel_fd);
  if (!receipt) {
    return;
  }
  GuestClient host = start_host_guest(context, call.cancel_fd);
  ArchiveFilter filter{context.setup.workspace,
                       excluded_paths(context.setup, protected_files(context))};
  const std::string base = filter.filter_receipt(*receipt);
  const auto fetch = [&](Sink& sink) {
    context.engine
        .send({.method = "GET",
               .path = archive_url(container, working_dir + "/."),
               .timeout_ms = std::nullopt,
               .on_data = [&](std::string_view bytes) { sink.write(Channel::data, bytes); }},
              call.cancel_fd)
        .check("read the container's workspace");
  };
  ProducerSource input{[&](Sink& sink) {
    sink.write(Channel::data, base);
    send_filtered(filter, fetch, sink);
  }};
  const auto merged = host.call(wire::MergeArchive{{"."}, std::ssize(base)}, &input);
  const CopyBase texts{context.setup, container};
  const std::int64_t conflicts = merged.conflicts - texts.join(merged.copies);
  texts.discard();
  if (conflicts > 0) {
    context.setup.log(LogLevel::warning,
                      "some files were changed both here and in the container (" +
                          std::to_string(conflicts) +
                          "); the container's are kept beside yours, as NAME.theirs-ID");
  }
  for (const std::string& path : filter.differing()) {
    context.setup.log(LogLevel::warning, in_quotes(path) +
                                             " differs in the container, and was not copied back "
                                             "since it is protected; see [docker] protect_files");
  }
}

}  // namespace envhost::docker
