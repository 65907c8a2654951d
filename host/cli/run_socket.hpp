// The socket on which `envhost run` hears from its sandbox: of hooks, and of a stop by Ctrl-Z.
//
// Anything inside can write to it. So a hook's payload comes as the agent gave it, and is read here
// again, and no request can do more than a hook does.
#pragma once

#include <thread>

#include "host/agents/payload.hpp"

namespace envhost::host::cli {

inline constexpr std::size_t largest_payload = 256 * limits::mib;
inline constexpr const char* run_socket_name = "run.sock";
// It leads a project's own hooks, from `envhost setup`, to the socket too.
inline constexpr const char* run_socket_variable = "ENVHOST_RUN_SOCKET";

// For a hook: empty unless it runs under `envhost run`.
std::optional<std::filesystem::path> socket_of_run();
// Returns what the model is to be told now. Throws if no checkpoint could be taken.
std::string ask_run(const std::filesystem::path& socket, const agents::Agent& agent,
                    const std::string& event, std::string_view payload);

class RunSocket {
 public:
  // All run on the socket's thread, one at a time.
  struct Handlers {
    std::function<std::string(const agents::Payload&)> on_hook;
    std::function<void()> on_stop;  // returns when the program is to go on
    std::function<void()> each_second;
  };

  explicit RunSocket(const std::filesystem::path& file);
  RunSocket(const RunSocket&) = delete;
  RunSocket& operator=(const RunSocket&) = delete;
  ~RunSocket() { close(); }

  void serve(Handlers handlers);
  void close();

 private:
  [[nodiscard]] std::string receive(int client) const;

  Fd listener_;
  Flag closing_;
  std::jthread thread_;
};

}  // namespace envhost::host::cli
