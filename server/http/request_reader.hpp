// Reads one connection's requests. The only user of Beast's parser.
#pragma once

#include "server/http/message.hpp"
#include "server/http/socket.hpp"

namespace envhost::server::http {

// Its functions throw an HttpError for what is malformed, too large or too slow.
class RequestReader {
 public:
  RequestReader(Socket& socket, std::int64_t max_header_bytes);
  ~RequestReader();

  // Empty if the connection ended, or stayed silent, before the request's first byte.
  std::optional<RequestHead> read_head(Deadline deadline);
  // Waits for at least one byte. 0 is the end of the body.
  std::size_t read_body(std::span<char> buffer, Deadline deadline, int cancel_fd);

  // The next three functions describe the current request.
  [[nodiscard]] std::optional<std::uint64_t> announced_size() const;
  [[nodiscard]] bool wants_keep_alive() const;
  [[nodiscard]] bool takes_chunks() const;
  // Drops the part of the body that has come, and tells whether that was all of it.
  bool skip_ready_body();

 private:
  struct Parser;

  bool feed();
  bool refill(Deadline deadline, int cancel_fd);

  Socket& socket_;
  std::int64_t max_header_bytes_;
  std::unique_ptr<Parser> parser_;
  std::unique_ptr<char[]>
      buffer_;  // NOLINT(*-avoid-c-arrays): left untouched, so it costs no memory
  std::string_view unread_;
  bool is_starved_ = false;  // what is unread is too little to parse
};

}  // namespace envhost::server::http
