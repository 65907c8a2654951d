// Signing a browser in to the timeline page.
//
// A link holds a code, which the page trades once for a session. The session stands for the token
// that asked for the link, so it has that token's rights and ends with it. It travels as a bearer
// token and never as a cookie, which a browser would also send to the other ports of the host.
#pragma once

#include <envhost/fd.hpp>
#include <map>
#include <mutex>
#include <optional>
#include <string>

namespace envhost::server::http {

// Kept in memory alone. Safe from many threads.
class PageSessions {
 public:
  // The page's URL under `origin`, with a new code in its fragment, which reaches no log.
  std::string new_link(const std::string& origin, std::string_view token);
  // Uses the code up, and returns a new session. Throws a 401.
  std::string redeem(std::string_view code);
  [[nodiscard]] std::optional<std::string> token_behind(std::string_view session) const;

 private:
  struct Entry {
    std::string token;
    Clock::time_point end;
  };
  using Entries = std::map<std::string, Entry>;  // by the hash of the secret

  static std::string add(Entries& entries, std::string token, Clock::duration lifetime);

  mutable std::mutex mutex_;
  Entries codes_;
  Entries sessions_;
};

}  // namespace envhost::server::http
