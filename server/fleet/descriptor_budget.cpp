#include "server/fleet/descriptor_budget.hpp"

#include <sys/resource.h>

namespace envhost::server {
namespace {

constexpr std::int64_t own_descriptors = 32;
// A call needs its place in the guest's stream, and the files of a checkpoint.
constexpr std::int64_t descriptors_per_call = 10;
// A connection needs its socket and its cancellation.
constexpr std::int64_t descriptors_per_connection = 3;
// Commands inherit the limit, and some of them close every descriptor up to it.
constexpr rlim_t max_wanted = 65536;

std::int64_t raise_open_files() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = std::max(limit.rlim_cur, std::min(limit.rlim_max, max_wanted));
  ::setrlimit(RLIMIT_NOFILE, &limit);
  return static_cast<std::int64_t>(std::min<rlim_t>(limit.rlim_cur, max_json_integer / 100));
}

}  // namespace

DescriptorBudget::DescriptorBudget(Settings& settings)
    : limit_{raise_open_files()},
      usable_{limit_ - own_descriptors},
      environments_share_{usable_ * 62 / 100} {
  if (usable_ < 4 * descriptors_per_call) {
    throw Error{Code::unavailable, "a server needs more than " + std::to_string(limit_) +
                                       " open files; raise the limit with ulimit -n"};
  }
  const std::int64_t connections = usable_ * 30 / 100 / descriptors_per_connection;
  limits_connections_ = connections < settings.max_connections;
  if (limits_connections_ || environments_share_ < settings.max_environments) {
    settings.max_environments = std::min(settings.max_environments, environments_share_);
    settings.max_connections = std::min(settings.max_connections, connections);
    log(LogLevel::warning, "the limit of " + std::to_string(limit_) + " open files allows " +
                               std::to_string(settings.max_environments) + " environments and " +
                               std::to_string(settings.max_connections) +
                               " connections; raise it with ulimit -Hn or LimitNOFILE");
  }
}

void DescriptorBudget::require_room(std::int64_t descriptors, bool is_for_pool) const {
  if (environments_ + descriptors > environments_share_ * (is_for_pool ? 2 : 3) / 3) {
    throw Error{Code::busy, "this server's environments hold " + std::to_string(environments_) +
                                " of at most " + std::to_string(limit_) +
                                " open files, and the rest is kept for calls; delete some "
                                "environments, or raise the limit with ulimit -Hn or LimitNOFILE"};
  }
}

bool DescriptorBudget::has_room_for(std::int64_t calls, std::int64_t connections) const {
  return environments_ + (calls * descriptors_per_call) +
             (connections * descriptors_per_connection) <=
         usable_;
}

}  // namespace envhost::server
