// Keeps secrets out of what the caller is told of commands.
#pragma once

#include <envhost/call.hpp>
#include <functional>

#include "redaction/secrets.hpp"

namespace envhost::audit {

using Forward = std::function<Result(const Call&)>;

// Each answers its operation by way of `forward`.
Result execute_command(const Call& call, const Secrets& secrets, const Forward& forward);
Result list_processes(const Call& call, const Secrets& secrets, const Forward& forward);
Result process_output(const Call& call, const Secrets& secrets, const Forward& forward);

std::string redacted_message(std::string_view message, const Secrets& secrets);

}  // namespace envhost::audit
