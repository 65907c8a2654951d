#include "http/retry.hpp"

#include <boost/algorithm/string/predicate.hpp>
#include <charconv>
#include <envhost/random_id.hpp>

namespace envhost::http_client {

bool Backoff::wait(int cancel_fd, std::optional<std::int64_t> asked_ms) {
  constexpr std::int64_t longest_pause_ms = 5000;
  const std::int64_t chance = std::stoll(random_id(4), nullptr, 16) % pause_ms_;
  const Deadline until = after_ms(std::max(asked_ms.value_or(0), pause_ms_ + chance));
  pause_ms_ = std::min(2 * pause_ms_, longest_pause_ms);
  if (until > end_) {
    return false;
  }
  if (wait_for(cancel_fd, POLLIN, until)) {
    throw Error{Code::cancelled, "the call was cancelled"};
  }
  return true;
}

bool invites_retry(const Response& response) {
  if (const std::string_view verdict = response.header("should-retry"); !verdict.empty()) {
    return !response.succeeded() && boost::iequals(verdict, "true");
  }
  return response.status == 429 || (response.status >= 502 && response.status <= 504) ||
         (response.status == 500 && retry_after_ms(response));
}

std::optional<std::int64_t> retry_after_ms(const Response& response) {
  const std::string_view text = response.header("retry-after");
  std::uint32_t seconds = 0;
  if (std::from_chars(text.begin(), text.end(), seconds).ec != std::errc{}) {
    return {};
  }
  return std::int64_t{seconds} * 1000;
}

Response send_with_retries(Client& client, Request request, const Retries& retries) {
  request.is_repeatable = true;
  Backoff backoff{retries.within_ms};
  for (int answers = 0, failures = 0;;) {
    try {
      request.deadline = after_ms(retries.attempt_ms);
      Response response = client.send(request);
      if (!retries.wanted(response) || ++answers >= retries.most_answers ||
          !backoff.wait(request.cancel_fd, retry_after_ms(response))) {
        return response;
      }
    } catch (const Failure& failure) {
      if (failure.cause() == Failure::Cause::certificate || ++failures >= retries.most_failures ||
          !backoff.wait(request.cancel_fd)) {
        throw;
      }
    }
  }
}

}  // namespace envhost::http_client
