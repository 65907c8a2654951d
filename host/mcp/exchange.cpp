#include "host/mcp/exchange.hpp"

#include <envhost/call.hpp>

#include "host/core/any_of.hpp"
#include "host/mcp/limits.hpp"
#include "host/mcp/progress.hpp"

namespace envhost::host::mcp {

void Exchange::add_reply(std::string reply) {
  if (replies_.empty()) {
    replies_ = std::move(reply);
  } else {
    replies_ += ',';
    replies_ += reply;
  }
}

void Exchange::add_fault(const json::value& id, const Fault& fault) {
  fault_ = fault.code;
  add_reply(fault_reply(id, fault));
}

void Exchange::refuse(const Error& error) {
  for (const ToolCall& call : std::exchange(calls_, {})) {
    add_reply(reply_in(call.generation, call.id, Tools::error_result(error)));
  }
}

std::string Exchange::finish(const Notify& notify, int cancel_fd) {
  for (ToolCall& call : std::exchange(calls_, {})) {
    run(std::move(call), notify, cancel_fd);
  }
  return is_batch_ && !replies_.empty() ? '[' + replies_ + ']' : std::move(replies_);
}

// The call is taken by value, so that its id is free again before the client can see the reply.
void Exchange::run(ToolCall call, const Notify& notify, int cancel_fd) {
  const Cancellation& cancellation = *call.ticket;
  if (cancellation.by_client) {
    return;
  }
  std::optional<ProgressSink> progress;
  if (!call.progress_token.is_null()) {
    progress.emplace(call.progress_token, [&](std::string notification) {
      if (!cancellation.by_client) {
        notify(std::move(notification));
      }
    });
  }
  std::optional<AnyOf> either;
  if (cancel_fd >= 0) {
    either.emplace(AnyOf::Interests{{cancellation.flag.fd(), EPOLLIN}, {cancel_fd, EPOLLIN}});
  }
  Request request{.arguments = std::move(call.arguments),
                  .output = progress ? &*progress : nullptr,
                  .cancel_fd = either ? either->fd() : cancellation.flag.fd()};
  const std::size_t room = max_result_bytes - std::min(replies_.size(), max_result_bytes);
  std::string members = tools_->call(*call.tool, std::move(request), call.client, room);
  progress.reset();  // no notification may follow the reply
  if (!cancellation.by_client) {
    add_reply(reply_in(call.generation, call.id, std::move(members)));
  }
}

}  // namespace envhost::host::mcp
