// A URL's parts, as libcurl reads them.
#pragma once

#include <curl/curl.h>

#include <envhost/error.hpp>
#include <memory>

namespace envhost::http_client {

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

}  // namespace envhost::http_client
