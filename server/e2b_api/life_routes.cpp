// How long a sandbox lives, and whether it runs.
#include "server/e2b_api/control.hpp"

namespace envhost::host::e2b {
namespace {

std::int64_t seconds_in(const ControlRequest& request, const char* key, std::int64_t usual) {
  FieldReader{request.body}.optional(key, usual, "", life_seconds);
  return usual;
}

bool keeps_memory(const ControlRequest& request) {
  bool memory = true;
  FieldReader{request.body}.optional("memory", memory);
  return memory;
}

SandboxRef running_sandbox(const Control& control, const ControlRequest& request) {
  SandboxRef sandbox = control.sandboxes.at(request.id());
  if (sandbox->is_paused()) {
    throw Error{Code::not_found, "the sandbox is paused; connect to it first"};
  }
  return sandbox;
}

}  // namespace

Response connect_sandbox(const Control& control, const ControlRequest& request) {
  const std::int64_t seconds = seconds_in(request, "timeout", usual_life_seconds);
  const SandboxRef sandbox = control.sandboxes.at(request.id());
  if (!keeps_memory(request) && sandbox->is_paused()) {
    sandbox->resume(seconds);
    sandbox->pause(/*keeps_memory=*/false);
  }
  const bool resumed = sandbox->resume(seconds);
  control.sandboxes.recheck_lives();
  return http::json_response(resumed ? 201 : 200, access_to(*sandbox));
}

Response kill_sandbox(const Control& control, const ControlRequest& request) {
  control.fleet.remove(control.sandboxes.at(request.id())->id());
  return {204};
}

Response set_timeout(const Control& control, const ControlRequest& request) {
  std::int64_t seconds = 0;
  FieldReader{request.body}.required("timeout", seconds);
  running_sandbox(control, request)
      ->set_life(std::min(seconds, life_seconds.max), /*may_shorten=*/true);
  control.sandboxes.recheck_lives();
  return {204};
}

Response refresh_sandbox(const Control& control, const ControlRequest& request) {
  constexpr std::int64_t shortest = 15;
  running_sandbox(control, request)
      ->set_life(std::max(seconds_in(request, "duration", 0), shortest), /*may_shorten=*/false);
  return {204};
}

Response pause_sandbox(const Control& control, const ControlRequest& request) {
  if (!control.sandboxes.at(request.id())->pause(keeps_memory(request))) {
    throw Error{Code::already_exists, "the sandbox is already paused"};
  }
  return {204};
}

}  // namespace envhost::host::e2b
