#include "service/in_parallel.hpp"

#include <thread>

namespace envhost::host::service {
namespace {

// Starting a container is mostly waiting, so this is more than the cores.
constexpr std::size_t most_at_once = 8;

}  // namespace

void for_each_in_parallel(const std::vector<Served>& all,
                          const std::function<void(const Served&)>& work) {
  std::atomic<std::size_t> next = 0;
  std::once_flag failed;
  std::exception_ptr failure;
  const auto take_turns = [&] {
    try {
      for (std::size_t index = next++; index < all.size(); index = next++) {
        work(all[index]);
      }
    } catch (...) {
      next = all.size();
      std::call_once(failed, [&] { failure = std::current_exception(); });
    }
  };
  {
    std::vector<std::jthread> helpers;
    try {
      while (helpers.size() + 1 < std::min(all.size(), most_at_once)) {
        helpers.emplace_back(take_turns);
      }
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer will do
    }
    take_turns();
  }
  if (failure) {
    std::rethrow_exception(failure);
  }
}

}  // namespace envhost::host::service
