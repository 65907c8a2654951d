// What proves who the user is. None of it may reach a message.
#pragma once

#include <chrono>
#include <optional>
#include <string>

namespace envhost::kubernetes {

struct Credential {
  std::string authorization{};  // the header's value
  std::string certificate_pem{};
  std::string key_pem{};
  std::optional<std::chrono::system_clock::time_point> expiry{};
};

}  // namespace envhost::kubernetes
