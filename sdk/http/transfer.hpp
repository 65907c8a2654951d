// One request, from its options to its end.
#pragma once

#include <exception>

#include "http/client.hpp"
#include "http/handles.hpp"

namespace envhost::http_client {

void require_one_line(std::string_view text, const std::string& what);

class Transfer {
 public:
  Transfer(Handles& handles, const Options& options, const Request& request);
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer() {
    if (!keeps_connection_) {
      handles_.end();
    }
  }

  Response run();
  // Sends nothing, and leaves the connection to the handles.
  void connect();

 private:
  void drive();
  void set_connection();
  void set_message();
  void add_line(const std::string& line);

  // libcurl's three byte callbacks. What `step` throws is kept for run(), and aborts the request.
  template <std::size_t (Transfer::*step)(std::span<char>), std::size_t abort>
  static std::size_t relay(char* bytes, std::size_t size, std::size_t count, void* self) noexcept;
  static int before_sending(void* self, char* far_address, char* near_address, int far_port,
                            int near_port);
  std::size_t give_body(std::span<char> buffer);
  std::size_t take_header(std::span<char> bytes);
  std::size_t take_body(std::span<char> bytes);

  [[nodiscard]] Deadline next_deadline() const;
  [[nodiscard]] bool is_over();
  [[nodiscard]] Failure failure(CURLcode code) const;

  Handles& handles_;
  const Options& options_;
  const Request& request_;
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers_{nullptr,
                                                                       curl_slist_free_all};
  std::array<char, CURL_ERROR_SIZE> reason_{};
  std::exception_ptr thrown_;

  std::string_view unsent_;
  bool keeps_connection_ = false;
  bool was_sent_ = false;
  bool is_uploading_;
  bool is_paused_ = false;

  Response response_;
  Clock::time_point last_heard_ = Clock::now();
  std::size_t head_bytes_ = 0;
  std::size_t body_bytes_ = 0;
  bool has_head_ = false;
  bool has_enough_ = false;
};

}  // namespace envhost::http_client
