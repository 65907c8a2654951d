#include "server/e2b_api/daemon.hpp"

#include <envhost/base64.hpp>
#include <envhost/operations/processes.hpp>

#include "server/http/digest.hpp"
#include "server/http/guard.hpp"

namespace envhost::server::e2b {
namespace {

http::HttpError unauthenticated(const std::string& why) {
  return {401, Code::permission_denied, why};
}

std::string signature_for(const http::RequestHead& head, const std::string& token) {
  const std::string_view expiry = head.parameter("signature_expiration");
  std::string digest = base64::encode(
      http::sha256({head.parameter("path"), head.method == "GET" ? ":read:" : ":write:",
                    head.parameter("username"), ":", token, expiry.empty() ? "" : ":", expiry}));
  return "v1_" + digest.erase(digest.find('='));
}

// A signed URL names no sandbox, so each sandbox's token is tried.
SandboxRef sandbox_that_signed(const http::RequestHead& head, Sandboxes& sandboxes) {
  for (const SandboxRef& sandbox : sandboxes.all()) {
    if (http::is_same_secret(head.parameter("signature"),
                             signature_for(head, sandbox->notes().access_token))) {
      const std::string_view expiry = head.parameter("signature_expiration");
      if (!expiry.empty() && http::count_in(expiry).value_or(0) < now_ms() / 1000) {
        throw unauthenticated("signature is already expired");
      }
      return sandbox;
    }
  }
  throw unauthenticated("invalid signature, or its sandbox is gone");
}

// E2B's SDKs send this name to mean the default user.
constexpr std::string_view default_user = "user";

std::string joined_path(const std::string& folder, std::string_view path) {
  return (std::filesystem::path{folder} / path / "").lexically_normal().parent_path();
}

}  // namespace

http::HttpError not_running(bool is_paused) {
  return {502, Code::unavailable,
          std::string{"The sandbox was not found"} +
              (is_paused ? " running: it is paused, and connect resumes it" : "")};
}

SandboxRef sandbox_opened_by(const http::RequestHead& head, Sandboxes& sandboxes) {
  const std::string_view token = head.header("x-access-token");
  if (token.empty() && head.path() == "/files" && head.query.contains("signature")) {
    return sandbox_that_signed(head, sandboxes);
  }
  if (token.empty() || head.header("e2b-sandbox-id").empty()) {
    throw unauthenticated("send the headers E2b-Sandbox-Id and X-Access-Token");
  }
  SandboxRef sandbox = sandboxes.find(head.header("e2b-sandbox-id"));
  if (!sandbox) {
    throw not_running();
  }
  if (!http::is_same_secret(token, sandbox->notes().access_token)) {
    throw unauthenticated("the access token is not this sandbox's");
  }
  return sandbox;
}

std::string user_named_by(const http::RequestHead& head) {
  constexpr std::string_view scheme = "Basic ";
  // /files uses only the query's user name, since a signature covers only that one.
  if (head.path() == "/files" || !head.header("authorization").starts_with(scheme)) {
    return std::string{head.parameter("username")};
  }
  const std::string both =
      base64::decode(std::string{head.header("authorization").substr(scheme.size())});
  return both.substr(0, both.find(':'));
}

DaemonContext::DaemonContext(Exchange& exchange, SandboxRef sandbox, const std::string& user)
    : exchange_{exchange},
      sandbox_{std::move(sandbox)},
      use_{sandbox_->served(), [&exchange] { exchange.cancel(); }} {
  if (user.empty()) {
    return;
  }
  // This call can fail only because of the user, so the error is not mistaken for a missing file.
  user_ = user;
  try {
    call(ListProcesses{});
  } catch (const Error& error) {
    if (error.code() != Code::not_found && error.code() != Code::permission_denied) {
      throw;
    }
    if (user != default_user) {
      throw http::HttpError{401, Code::permission_denied, error.what()};
    }
    user_.reset();
  }
}

Result DaemonContext::call(std::string_view operation, json::object arguments,
                           const Streams& streams) {
  try {
    return use_->call(
        {.operation = operation,
         .arguments = std::move(arguments),
         .context = {.user = user_, .reader = streams.reader},
         .input = streams.input,
         .output = streams.output,
         .cancel_fd = streams.outlasts_client ? exchange_.own_cancel_fd() : exchange_.cancel_fd()});
  } catch (const Error&) {
    if (const std::optional<http::HttpError>& cut = exchange_.body_failure()) {
      throw http::HttpError{*cut};
    }
    throw;
  }
}

const EnvironmentState& DaemonContext::state() {
  if (!state_) {
    const Call request{.operation = EnvironmentStatus::about.name,
                       .cancel_fd = exchange_.cancel_fd()};
    auto state =
        from_object<EnvironmentState>(use_->call_directly(request, Depth::backend).object());
    if (state.workspace.empty()) {
      state = call(StartEnvironment{});  // starts an environment that has not run yet, or throws
    }
    state_ = std::move(state);
  }
  return state_.value();
}

const std::string& DaemonContext::home() {
  static const std::string of_root = "/root";
  return user_ == "root" && (state().container_id || state().sandbox_id) ? of_root
                                                                         : state().workspace;
}

bool DaemonContext::make_folder_as_root(const std::string& path) {
  // Prints the user's ids and the first missing folder, unless the user may make that folder.
  constexpr const char* probe = R"sh(top=$1
      until [ -e "${top%/*}/." ] || [ -z "${top%/*}" ]; do top=${top%/*}; done
      [ ! -w "${top%/*}/" ] && printf %s "$(id -u):$(id -g)$top")sh";
  // The folders are handed over last, so no command of the user's can swap one for a link.
  constexpr const char* make = R"sh(top=/${2#*/}
      mkdir "$top" && mkdir -p "$1" && chown -hR "${2%%/*}" "$top")sh";
  const std::optional<std::string> own = user_;
  bool is_made = false;
  try {
    ExecuteCommand command;
    command.argv = {"/bin/sh", "-c", probe, "sh", path};
    if (const ExecuteCommand::Result found = call(command); found.exit_code == 0) {
      command.argv = {"/bin/sh", "-c", make, "sh", path, found.out};
      user_ = "root";
      is_made = call(command).exit_code == 0;
    }
  } catch (const Error& error) {
    log(LogLevel::debug, std::string{"cannot make a folder as root: "} + error.what());
  }
  user_ = own;
  return is_made;
}

std::string DaemonContext::absolute(std::string_view path) {
  const bool names_home = path == "~" || path.starts_with("~/");
  return joined_path(home(), names_home ? '.' + std::string{path.substr(1)} : std::string{path});
}

std::string DaemonContext::absolute_from_result(std::string_view path) {
  return joined_path(state().working_directory, path);
}

}  // namespace envhost::server::e2b
