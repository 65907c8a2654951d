// A whole stream to the guest's server, with its threads and its sessions. Each session gets one
// small workspace, and only operations that read get through.
#include <sys/socket.h>

#include <filesystem>
#include <fstream>
#include <set>
#include <thread>

#include "guest/guest_state.hpp"
#include "guest/server/stream_server.hpp"
#include "harness.hpp"
#include "text/random_id.hpp"

namespace envhost::fuzz {
namespace {

namespace fs = std::filesystem;
using wire::Type;

struct ScratchWorkspace {
  ScratchWorkspace() {
    fs::create_directories(path / "d");
    std::ofstream{path / "a"} << "one\r\ntwo \xc3\xa9\n\xff three";
    std::ofstream{path / "d/b.c"} << "int b;\n";
    fs::create_symlink("d/b.c", path / "l");
  }
  ~ScratchWorkspace() { fs::remove_all(path); }

  fs::path path = fs::temp_directory_path() / ("envhost-fuzz-" + random_id());
};

// The host's end of the stream. A thread takes the answers, so that the server never waits for
// room.
class Host {
 public:
  Host(guest::GuestState& state, std::string workspace) : workspace_{std::move(workspace)} {
    auto [own, served] = socket_pair();
    socket_ = std::move(own);
    guest::StreamServer::start(state, served.duplicate(), served.duplicate(), [] {});
    reader_ = std::jthread{[this] { read_answers(); }};
  }

  // The reader ends only when the server is gone, so a call that outlives its stream is a timeout.
  ~Host() { ::shutdown(socket_.get(), SHUT_WR); }

  void take(const wire::Frame& frame) {
    if (frame.type == Type::part) {
      parts_[frame.call] += frame.payload;
    } else if (frame.type == Type::request) {
      send_request(frame.call, std::exchange(parts_[frame.call], {}).append(frame.payload));
    } else {
      if (frame.type == Type::input || frame.type == Type::input_end) {
        may_wait_for_input_[frame.call] = frame.type == Type::input;
      }
      send(frame);
    }
  }

  void await_answers() {
    std::unique_lock lock{mutex_};
    changed_.wait(lock, [this] {
      return has_ended_ || std::ranges::all_of(unanswered_, [this](std::uint32_t call) {
               return may_wait_for_input_[call];
             });
    });
  }

  void send(const wire::Frame& frame) {
    std::string bytes;
    wire::encode(frame, bytes);
    ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  }

 private:
  void send_request(std::uint32_t call, std::string bytes) {
    static const std::set<std::string_view> harmless{
        "configure", "change_directory", "export_archive", "find_files", "list_files",
        "read_file", "read_workspace",   "search_files",   "stat_file"};
    bool configures = false;
    try {
      wire::Request request = wire::decode_request(bytes);
      const std::string configuration = to_text(json::object{{"workspace", workspace_}});
      configures = request.operation == "configure";
      request.operation = harmless.contains(request.operation) ? request.operation : "unknown";
      request.arguments = configures ? configuration : request.arguments;
      may_wait_for_input_[call] = may_wait_for_input_[call] || request.has_input;
      bytes = wire::encode(request);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the server refuses it too
    }
    {
      const std::lock_guard lock{mutex_};
      unanswered_.insert(call);
    }
    wire::send_message(Type::request, call, bytes, [this](const wire::Frame& part) { send(part); });
    if (configures) {
      await_answers();
    }
  }

  void read_answers() {
    std::string greeting = std::string(wire::greeting.size(), '\0');
    ::recv(socket_.get(), greeting.data(), greeting.size(), MSG_WAITALL);
    require(greeting == wire::greeting, "the greeting comes first");
    for (wire::Decoder decoder;;) {
      const std::span<char> space = decoder.space();
      const ssize_t count = ::recv(socket_.get(), space.data(), space.size(), 0);
      if (count < 0 && errno == EINTR) {
        continue;
      }
      const std::lock_guard lock{mutex_};
      changed_.notify_all();
      if (count <= 0) {
        has_ended_ = true;
        return;
      }
      decoder.fill(static_cast<std::size_t>(count));
      while (const std::optional<wire::Frame> frame = decoder.next()) {
        check(*frame);
      }
    }
  }

  void check(const wire::Frame& frame) {
    require(frame.type < Type::request || frame.type > Type::cancel,
            "the guest sends only its own kinds of frame");
    const auto call = unanswered_.find(frame.call);
    require(call != unanswered_.end(), "every frame is of a call, and before its end");
    if (frame.type == Type::result || frame.type == Type::failure) {
      unanswered_.erase(call);
    }
  }

  std::string workspace_;
  Fd socket_;
  std::map<std::uint32_t, std::string> parts_;
  std::map<std::uint32_t, bool> may_wait_for_input_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::multiset<std::uint32_t> unanswered_;
  bool has_ended_ = false;
  std::jthread reader_;
};

}  // namespace

void test(std::string_view input) {
  static const ScratchWorkspace workspace;
  static guest::GuestState state;
  Host host{state, workspace.path};
  wire::Decoder decoder;
  try {
    for (Pieces pieces{input, Cut::seldom}; !pieces.empty();) {
      decoder.fill(pieces.read(decoder.space()));
      while (const std::optional<wire::Frame> frame = decoder.next()) {
        host.take(*frame);
      }
    }
    host.await_answers();
  } catch (const Error&) {
    host.send({static_cast<Type>(0xFF), 0, {}});  // the stream breaks while its calls run
  }
}

}  // namespace envhost::fuzz
