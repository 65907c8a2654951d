#include "server/http/page_sessions.hpp"

#include "server/http/digest.hpp"
#include "server/http/message.hpp"
#include "text/random_id.hpp"

namespace envhost::server::http {
namespace {

constexpr std::chrono::minutes code_lifetime{15};
constexpr std::chrono::days session_lifetime{7};
// Past this, a token's oldest goes, so one tenant cannot push out another's.
constexpr std::size_t most_for_one_token = 100;

}  // namespace

std::string PageSessions::add(Entries& entries, std::string token, Clock::duration lifetime) {
  const Clock::time_point now = Clock::now();
  std::erase_if(entries, [&](const auto& entry) { return entry.second.end <= now; });
  std::multimap<Clock::time_point, std::string> own;
  for (const auto& [hash, entry] : entries) {
    if (entry.token == token) {
      own.emplace(entry.end, hash);
    }
  }
  if (own.size() >= most_for_one_token) {
    entries.erase(own.begin()->second);
  }
  std::string secret = random_id(48);
  entries[sha256({secret})] = {std::move(token), now + lifetime};
  return secret;
}

std::string PageSessions::new_link(const std::string& origin, std::string_view token) {
  const std::scoped_lock lock{mutex_};
  return origin + "/ui/#code=" + add(codes_, std::string{token}, code_lifetime);
}

std::string PageSessions::redeem(std::string_view code) {
  const std::scoped_lock lock{mutex_};
  const auto found = codes_.extract(sha256({code}));
  if (!found || found.mapped().end <= Clock::now()) {
    throw HttpError{401, Code::permission_denied,
                    "this link has been used already, or is over 15 minutes old"};
  }
  return add(sessions_, found.mapped().token, session_lifetime);
}

std::optional<std::string> PageSessions::token_behind(std::string_view session) const {
  const std::string hash = sha256({session});
  const std::scoped_lock lock{mutex_};
  const auto found = sessions_.find(hash);
  return found != sessions_.end() && found->second.end > Clock::now()
             ? std::optional{found->second.token}
             : std::nullopt;
}

}  // namespace envhost::server::http
