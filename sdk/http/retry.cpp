#include "http/retry.hpp"

#include <boost/algorithm/string/predicate.hpp>
#include <charconv>

namespace envhost::http_client {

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
