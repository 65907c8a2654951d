// The routes of a sandbox's daemon, which E2B calls envd. They need the sandbox's access token.
#pragma once

#include <envhost/operations/folders.hpp>

#include "host/core/validator.hpp"
#include "server/e2b_api/connect_rpc.hpp"
#include "server/e2b_api/sandbox.hpp"
#include "server/http/exchange.hpp"
#include "server/http/message.hpp"

namespace envhost::server::e2b {

// Finds the sandbox by its access token, or by the signature of a /files URL. Throws an HttpError.
SandboxRef sandbox_opened_by(const http::RequestHead& head, Sandboxes& sandboxes);

// Empty if the request names no user.
std::string user_named_by(const http::RequestHead& head);

// The words and status by which E2B's clients know a sandbox that is gone or paused.
http::HttpError not_running(bool is_paused = false);

// E2B keeps a file's metadata in the extended attributes whose names start with "user." and this.
inline constexpr std::string_view metadata_prefix = "e2b.";

using host::object_at;
using http::Exchange;

struct Streams {
  Source* input = nullptr;
  Sink* output = nullptr;
  std::optional<std::string> reader{};
  bool outlasts_client = false;  // so that a cut connection cannot leave the call half done
};

// One request to a sandbox's daemon. It keeps the environment open, and calls it as the right user.
class DaemonContext {
 public:
  // An empty `user` means the environment's own. Throws a 401 for a user that calls cannot act as.
  DaemonContext(Exchange& exchange, SandboxRef sandbox, const std::string& user);

  [[nodiscard]] Exchange& exchange() const { return exchange_; }
  [[nodiscard]] Sandbox& sandbox() const { return *sandbox_; }
  [[nodiscard]] bool is_own_user() const { return !user_; }

  template <class Operation>
  typename Operation::Result call(Operation request, const Streams& streams = {}) {
    return from_object<typename Operation::Result>(
        call(Operation::about.name, to_object(request), streams).object());
  }

  // The workspace as commands see it, except for root in a container.
  const std::string& home();
  // E2B's daemon makes folders as root, and gives them to the user. Where the user cannot make
  // that folder and calls may act as root, this does the same and returns true. The caller holds
  // the sandbox's folders_mutex.
  bool make_folder_as_root(const std::string& path);
  // Resolves a client's path, which is relative to home().
  std::string absolute(std::string_view path);
  // Resolves a path in an operation's result, which is relative to the working directory.
  std::string absolute_from_result(std::string_view path);

 private:
  Result call(std::string_view operation, json::object arguments, const Streams& streams);
  const EnvironmentState& state();

  Exchange& exchange_;
  SandboxRef sandbox_;
  ServedEnvironment::Use use_;
  std::optional<std::string> user_;
  std::optional<EnvironmentState> state_;
};

// A unary method returns its response. A streaming one writes all of its frames but the last.

// process_methods.cpp
void start_process(DaemonContext& context, const json::object& request);
void connect_process(DaemonContext& context, const json::object& request);
void stream_input(DaemonContext& context, Source& requests);
json::object list_processes(DaemonContext& context, const json::object& request);
json::object send_input(DaemonContext& context, const json::object& request);
json::object close_stdin(DaemonContext& context, const json::object& request);
json::object send_signal(DaemonContext& context, const json::object& request);
json::object update_process(DaemonContext& context, const json::object& request);

// filesystem_methods.cpp
json::object stat_path(DaemonContext& context, const json::object& request);
json::object make_dir(DaemonContext& context, const json::object& request);
json::object move_path(DaemonContext& context, const json::object& request);
json::object list_dir(DaemonContext& context, const json::object& request);
json::object remove_path(DaemonContext& context, const json::object& request);
void watch_dir(DaemonContext& context, const json::object& request);
json::object create_watcher(DaemonContext& context, const json::object& request);
json::object get_watcher_events(DaemonContext& context, const json::object& request);
json::object remove_watcher(DaemonContext& context, const json::object& request);

// file_routes.cpp
void download(DaemonContext& context);
void upload(DaemonContext& context, std::int64_t max_bytes);

}  // namespace envhost::server::e2b
