#include "container/workspace_copy.hpp"

#include <envhost/operations/archives.hpp>
#include <envhost/streams.hpp>
#include <envhost/timestamp.hpp>
#include <fstream>
#include <future>

#include "link/program_transport.hpp"

namespace envhost::docker {
namespace {

namespace fs = std::filesystem;

// Holds the time of the copy, and exists only once that is complete: copying half of a workspace
// back would delete the other half.
fs::path receipt_for(const Surroundings& around, const std::string& container) {
  return fs::path{around.setup.state_dir} / ("copied-" + container);
}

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

// An export as a source, which throws where it failed instead of seeming to end.
class Export final : public Source {
 public:
  explicit Export(End& from) {
    Pipe pipe = Pipe::make();
    done_ = std::async(std::launch::async, [&from, write = std::move(pipe.write)]() mutable {
      const Fd end = std::move(write);
      FunctionSink sink{[&](Channel, std::string_view bytes) { write_all(end.get(), bytes); }};
      from.call(ExportArchive{{"."}}, nullptr, &sink);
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
  Fd read_;  // closed first, which ends the export
};

}  // namespace

bool has_workspace_copy(const Surroundings& around, const std::string& container) {
  return fs::exists(receipt_for(around, container));
}

void copy_workspace_in(const Surroundings& around, const Place& place, const Call& call) {
  if (has_workspace_copy(around, place.container.id())) {
    return;
  }
  const timespec start = wall_time();
  End host = host_end(around, call.cancel_fd);
  End container{attach_to_guest(around, place, call.cancel_fd), place.configuration,
                call.cancel_fd};
  Export archive{host};
  container.call(ImportArchive{{"."}}, &archive);
  fs::create_directories(around.setup.state_dir);
  std::ofstream receipt{receipt_for(around, place.container.id())};
  if (!(receipt << (start.tv_sec * 1'000'000) + (start.tv_nsec / 1000) << '\n' << std::flush)) {
    throw system_failure("cannot write to " + in_quotes(around.setup.state_dir));
  }
}

void copy_workspace_back(const Surroundings& around, const Place& place, const Call& call) {
  ImportArchive request{{"."}};
  std::ifstream{receipt_for(around, place.container.id())} >> request.mirror_since.emplace();
  End host = host_end(around, call.cancel_fd);
  // As root, who can read what any user made there.
  End container{attach_to_guest(around, place, call.cancel_fd),
                {.workspace = place.configuration.workspace},
                call.cancel_fd};
  Export archive{container};
  if (const std::int64_t conflicts = host.call(request, &archive).conflicts.value_or(0);
      conflicts > 0) {
    around.setup.log(LogLevel::warning,
                     std::to_string(conflicts) +
                         " files were changed both here and in the container; " +
                         "the container's are kept beside yours, as NAME.theirs-ID");
  }
}

void forget_workspace_copy(const Surroundings& around, const std::string& container) {
  std::error_code missing;
  fs::remove(receipt_for(around, container), missing);
}

}  // namespace envhost::docker
