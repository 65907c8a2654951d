// Runs one request on libcurl, for client.cpp.
//
// A call must notice cancellation, and may upload from a slow source while its response arrives. So
// a transfer polls libcurl's sockets together with those two descriptors, through the multi
// interface, and pauses the upload while the source has nothing.
#pragma once

#include <curl/curl.h>

#include <exception>
#include <map>
#include <memory>

#include "http/client.hpp"

namespace envhost::http_client {

// A URL's parts, as libcurl reads them.
class Url {
 public:
  explicit Url(const std::string& text) { set(CURLUPART_URL, text); }

  [[nodiscard]] std::string text() const { return get(CURLUPART_URL); }
  [[nodiscard]] std::string host() const { return get(CURLUPART_HOST); }
  [[nodiscard]] std::string authority() const { return host() + get(CURLUPART_PORT, ":"); }
  [[nodiscard]] std::string target() const {
    return get(CURLUPART_PATH) + get(CURLUPART_QUERY, "?");
  }

  void set_host(const std::string& name) {
    set(CURLUPART_HOST, name.find(':') == std::string::npos ? name : '[' + name + ']');
  }

 private:
  void set(CURLUPart part, const std::string& text) {
    if (const CURLUcode code = curl_url_set(url_.get(), part, text.c_str(), CURLU_PATH_AS_IS);
        code != CURLUE_OK) {
      throw Error{Code::invalid_argument,
                  std::string{"the server's address is not valid: "} + curl_url_strerror(code)};
    }
  }

  // Empty, with no prefix, if the part is absent.
  [[nodiscard]] std::string get(CURLUPart part, const std::string& prefix = "") const {
    char* text = nullptr;
    curl_url_get(url_.get(), part, &text, 0);
    const std::unique_ptr<char, decltype(&curl_free)> owner{text, curl_free};
    return owner ? prefix + owner.get() : "";
  }

  std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> url_{curl_url(), curl_url_cleanup};
};

// A libcurl handle with the multi handle that drives it and keeps its connection between requests.
class Handles {
 public:
  Handles();
  Handles(const Handles&) = delete;
  Handles& operator=(const Handles&) = delete;

  [[nodiscard]] CURL* easy() const { return easy_.get(); }
  template <class Value>
  void set(CURLoption option, Value value) const {
    curl_easy_setopt(easy(), option, value);
  }

  // Sets the address, the proxy and the TLS options.
  void set_endpoint(const std::string& url, const Options& options);
  void begin();
  // Forgets the options. The connection stays open if its request ran to the end.
  void end();

  // Waits for the network, the deadline or one of `others`, and lets libcurl do what it then can.
  void advance(std::initializer_list<int> others, Deadline deadline);
  // Empty while the request is still running.
  std::optional<CURLcode> outcome();
  [[nodiscard]] bool is_receiving() const;

 private:
  static int note_socket(CURL* easy, curl_socket_t socket, int interest, void* self, void* unused);
  void act(curl_socket_t socket);
  void set_pem(CURLoption option, const std::string& pem) const;

  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> connect_to_{nullptr,
                                                                          curl_slist_free_all};
  std::map<curl_socket_t, short> sockets_;  // first, since the handles report to it as they close
  std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi_{nullptr, curl_multi_cleanup};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> easy_{nullptr, curl_easy_cleanup};
};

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
  std::size_t read_body(std::span<char> buffer);
  std::size_t on_header(std::span<char> bytes);
  std::size_t on_body_bytes(std::span<char> bytes);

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
