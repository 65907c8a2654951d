// Removes secrets from the output and the command lines that a caller gets.
//
// The layers below may cut text inside a secret, so whatever could be part of one is redacted at
// each cut. A page of a process's output is redacted by reading a little around it. No state is
// kept between calls, so any number of readers may use any offsets, which count the real bytes.
#pragma once

#include <envhost/call.hpp>
#include <functional>

#include "redaction/secrets.hpp"

namespace envhost::audit {

using Forward = std::function<Result(const Call&)>;

// Each function runs the operation of its name through `forward`, and redacts the output.
Result execute_command(const Call& call, const Secrets& secrets, const Forward& forward);
Result list_processes(const Call& call, const Secrets& secrets, const Forward& forward);
Result process_output(const Call& call, const Secrets& secrets, const Forward& forward);

std::string redacted_message(std::string_view message, const Secrets& secrets);

}  // namespace envhost::audit
