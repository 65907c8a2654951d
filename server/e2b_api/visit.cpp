#include "server/e2b_api/visit.hpp"

#include <envhost/operations/processes.hpp>

namespace envhost::host::e2b {
namespace {

// The SDKs' name for whoever is the default.
constexpr std::string_view usual_user = "user";

std::string joined_path(const std::string& folder, std::string_view path) {
  return (std::filesystem::path{folder} / path / "").lexically_normal().parent_path();
}

}  // namespace

Visit::Visit(Exchange& exchange, SandboxRef sandbox, const std::string& user)
    : exchange_{exchange},
      sandbox_{std::move(sandbox)},
      use_{sandbox_->served(), [&exchange] { exchange.cancel(); }} {
  if (user.empty()) {
    return;
  }
  // A call that can fail for no other reason, so that the fault is not taken for a missing file.
  user_ = user;
  try {
    call(ListProcesses{});
  } catch (const Error& error) {
    if (error.code() != Code::not_found && error.code() != Code::permission_denied) {
      throw;
    }
    if (user != usual_user) {
      throw http::Refusal{401, Code::permission_denied, error.what()};
    }
    user_.reset();
  }
}

Result Visit::call(std::string_view operation, json::object arguments, const Streams& streams) {
  try {
    return use_->call(
        {.operation = operation,
         .arguments = std::move(arguments),
         .context = {.user = user_, .reader = streams.reader},
         .input = streams.input,
         .output = streams.output,
         .cancel_fd = streams.outlasts_client ? exchange_.own_cancel_fd() : exchange_.cancel_fd()});
  } catch (const Error&) {
    if (const std::optional<http::Refusal>& cut = exchange_.body_failure()) {
      throw http::Refusal{*cut};
    }
    throw;
  }
}

const EnvironmentState& Visit::state() {
  if (!state_) {
    const Call request{.operation = EnvironmentStatus::about.name,
                       .cancel_fd = exchange_.cancel_fd()};
    auto state =
        from_object<EnvironmentState>(use_->call_directly(request, Depth::backend).object());
    if (state.workspace.empty()) {
      state = call(StartEnvironment{});  // it has not run since the server started, or says why not
    }
    state_ = std::move(state);
  }
  return state_.value();
}

std::string Visit::absolute(std::string_view path) {
  const bool names_home = path == "~" || path.starts_with("~/");
  return joined_path(home(), names_home ? '.' + std::string{path.substr(1)} : std::string{path});
}

std::string Visit::absolute_from_result(std::string_view path) {
  return joined_path(state().working_directory, path);
}

}  // namespace envhost::host::e2b
