#include "container/workspace_copy.hpp"

#include <archive.h>

#include <envhost/operations/folders.hpp>
#include <envhost/streams.hpp>
#include <future>

#include "container/archive_filter.hpp"
#include "container/guard_mounts.hpp"
#include "link/program_transport.hpp"
#include "link/protected_files.hpp"
#include "paths/real_path.hpp"
#include "wire/tree_copy.hpp"

namespace envhost::docker {
namespace {

constexpr const char* receipt_path = "/.envhost/copied";
constexpr std::size_t largest_receipt = 1024 * limits::mib;

class End {
 public:
  End(std::unique_ptr<link::Transport> transport, wire::Configure configuration, int cancel_fd)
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

End host_end(const Surroundings& around, int cancel_fd) {
  return {link::start_local_guest(around.setup.guest_dir),
          {.workspace = around.setup.workspace},
          cancel_fd};
}

// What a producer writes, as a source. It throws where that failed, instead of seeming to end.
class Produced final : public Source {
 public:
  explicit Produced(std::function<void(Sink&)> produce) {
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
    if (tar.append(bytes).size() > largest_receipt) {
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

// Of `files` and the state folder, those that are in the workspace, as paths from it.
std::vector<std::string> to_leave_out(const Setup& setup, std::vector<std::string> files) {
  files.push_back(real_path(setup.state_root));
  std::vector<std::string> paths;
  for (link::Protection& protection : link::protections_for(setup, files)) {
    if (protection.is_read_only) {
      paths.push_back(std::move(protection.path));
    }
  }
  return paths;
}

// A tar stream through the filter, unless that has nothing to do.
void send_filtered(ArchiveFilter& filter, const std::function<void(Sink&)>& produce, Sink& sink) {
  if (filter.is_idle()) {
    produce(sink);
    return;
  }
  Produced whole{produce};
  filter.filter_tar(whole, sink);
}

}  // namespace

void copy_workspace_in(const Surroundings& around, const Place& place, const Call& call) {
  // As root, who can write the receipt.
  End root{attach_to_guest(around, place, call.cancel_fd), {.workspace = "/"}, call.cancel_fd};
  try {
    root.call(StatFile{{receipt_path}});
    return;
  } catch (const Error& error) {
    if (error.code() != Code::not_found) {
      throw;
    }
  }
  End host = host_end(around, call.cancel_fd);
  End user{attach_to_guest(around, place, call.cancel_fd), place.configuration, call.cancel_fd};
  ArchiveFilter filter{around.setup.workspace, to_leave_out(around.setup, {})};
  const auto pack = [&](Sink& sink) { host.call(ExportArchive{{"."}}, nullptr, &sink); };
  Produced archive{[&](Sink& sink) { send_filtered(filter, pack, sink); }};
  user.call(ImportArchive{{"."}}, &archive);
  Produced receipt{[&](Sink& sink) {
    root.call(wire::DescribeTree{{place.configuration.workspace}}, nullptr, &sink);
  }};
  root.call(WriteFile{{receipt_path}}, &receipt);
}

void copy_workspace_back(const Surroundings& around, const std::string& container,
                         const std::string& working_dir, const Call& call) {
  const std::optional<std::string> receipt = read_receipt(around.engine, container, call.cancel_fd);
  if (!receipt) {
    return;
  }
  End host = host_end(around, call.cancel_fd);
  ArchiveFilter filter{around.setup.workspace, to_leave_out(around.setup, protected_files(around))};
  const std::string base = filter.filter_receipt(*receipt);
  const auto fetch = [&](Sink& sink) {
    around.engine
        .send({.method = "GET",
               .path = archive_url(container, working_dir + "/."),
               .patience_ms = std::nullopt,
               .on_data = [&](std::string_view bytes) { sink.write(Channel::data, bytes); }},
              call.cancel_fd)
        .check("read the container's workspace");
  };
  Produced input{[&](Sink& sink) {
    sink.write(Channel::data, base);
    send_filtered(filter, fetch, sink);
  }};
  if (const std::int64_t conflicts =
          host.call(wire::MergeArchive{{"."}, std::ssize(base)}, &input).conflicts;
      conflicts > 0) {
    around.setup.log(LogLevel::warning,
                     "some files were changed both here and in the container (" +
                         std::to_string(conflicts) +
                         "); the container's are kept beside yours, as NAME.theirs-ID");
  }
  for (const std::string& path : filter.differing()) {
    around.setup.log(LogLevel::warning, in_quotes(path) +
                                            " differs in the container, and was not copied back "
                                            "since it is protected; see [docker] protect_files");
  }
}

}  // namespace envhost::docker
