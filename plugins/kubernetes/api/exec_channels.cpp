#include "api/exec_channels.hpp"

#include <charconv>
#include <envhost/document.hpp>

namespace envhost::kubernetes {
namespace {

constexpr std::size_t max_status_bytes = 64 * limits::kib;

std::optional<int> exit_code_in(const json::value& status) {
  boost::system::error_code absent;
  const json::value* causes = status.find_pointer("/details/causes", absent);
  if (causes == nullptr || !causes->is_array()) {
    return {};
  }
  for (const json::value& cause : causes->get_array()) {
    if (cause.is_object() && text_at(cause.get_object(), "reason") == "ExitCode") {
      const std::string_view text = text_at(cause.get_object(), "message");
      int code = 0;
      const auto [end, problem] = std::from_chars(text.begin(), text.end(), code);
      if (problem == std::errc{} && end == text.end() && code != 0) {
        return code;
      }
    }
  }
  return {};
}

}  // namespace

void ExecChannels::feed(std::string_view bytes, std::string& out, std::string& err) {
  while (!is_closed_) {
    const std::optional<websocket::Piece> piece = reader_.next(bytes);
    if (!piece) {
      return;
    }
    if (piece->opcode == websocket::Opcode::binary) {
      take(*piece, out, err);
    } else if (piece->opcode == websocket::Opcode::ping) {
      ping_ = piece->bytes;
    }
    is_closed_ = piece->opcode == websocket::Opcode::close;
  }
}

void ExecChannels::take(websocket::Piece piece, std::string& out, std::string& err) {
  if (piece.starts_message) {
    channel_ = static_cast<Channel>(piece.bytes.front());
    piece.bytes.remove_prefix(1);
  }
  if (channel_ == Channel::output) {
    out += piece.bytes;
  } else if (channel_ == Channel::errors) {
    err += piece.bytes;
  } else if (channel_ == Channel::status) {
    if (status_.size() + piece.bytes.size() > max_status_bytes) {
      throw Error{Code::too_large, "the exec's status is over 64 KiB"};
    }
    status_ += piece.bytes;
  }
}

Exec::Outcome ExecChannels::outcome(std::string otherwise) const {
  boost::system::error_code problem;
  const json::value status = json::parse(status_, problem);
  if (!status.is_object()) {
    return {.message = std::move(otherwise)};
  }
  if (text_at(status.get_object(), "status") == "Success") {
    return {.exit_code = 0};
  }
  if (const std::optional<int> code = exit_code_in(status)) {
    return {.exit_code = code};
  }
  const std::string_view message = text_at(status.get_object(), "message");
  return {.message = std::string{message.empty() ? "the exec failed" : message}};
}

}  // namespace envhost::kubernetes
