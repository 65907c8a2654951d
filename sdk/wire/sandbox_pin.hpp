// Ties a call to one sandbox. A backend replaces a lost sandbox unasked, and the guest in the new
// one refuses a call that was meant for the old.
#pragma once

#include <envhost/call.hpp>

namespace envhost::wire {

inline constexpr std::string_view sandbox_pin_key = "expectedSandbox";

// The pin is stored in the context, so nested calls inherit it.
inline void pin_to_sandbox(Call& call, const std::string& sandbox) {
  json::object context = call.context.object();
  context[sandbox_pin_key] = sandbox;
  call.context = std::move(context);
}

inline void check_sandbox_pin(const Call& call, const std::string& sandbox) {
  const std::string_view expected = text_at(call.context.object(), sandbox_pin_key);
  if (!expected.empty() && expected != sandbox) {
    throw Error{Code::unavailable,
                "the sandbox was replaced just before this call, which did not run; call again"};
  }
}

}  // namespace envhost::wire
