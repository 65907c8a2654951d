// Envd::upload, in the two forms that envd has taken over time.
#include <zlib.h>

#include "cloud/envd.hpp"
#include "text/random_id.hpp"

namespace envhost::e2b {
namespace {

std::string gzipped(std::string_view bytes) {
  constexpr int with_gzip_header = 16;
  z_stream stream{};
  // Higher levels cost more time than their bytes save.
  if (deflateInit2(&stream, 1, Z_DEFLATED, MAX_WBITS + with_gzip_header, 8, Z_DEFAULT_STRATEGY) !=
      Z_OK) {
    throw std::bad_alloc{};
  }
  const std::unique_ptr<z_stream, decltype(&deflateEnd)> owner{&stream, deflateEnd};
  std::string packed(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  if (deflate(&stream, Z_FINISH) != Z_STREAM_END) {
    throw Error{Code::internal, "cannot compress the guest"};
  }
  packed.resize(stream.total_out);
  return packed;
}

std::string form_with(std::string_view bytes, const std::string& boundary) {
  return "--" + boundary +
         "\r\nContent-Disposition: form-data; name=\"file\"; filename=\"file\"\r\n"
         "Content-Type: application/octet-stream\r\n\r\n" +
         std::string{bytes} + "\r\n--" + boundary + "--\r\n";
}

}  // namespace

void Envd::upload(const std::string& path, std::string_view bytes, const std::string& user,
                  int cancel_fd) {
  std::string route = "/files?path=" + http_client::url_escaped(path);
  if (const std::string name = name_for(user); !name.empty()) {
    route += "&username=" + http_client::url_escaped(name);
  }
  const bool takes_gzip = is_at_least({0, 5, 7});
  const std::string boundary = random_id(32);
  const std::string body = takes_gzip ? gzipped(bytes) : form_with(bytes, boundary);
  http_client::Request request = post(
      route, takes_gzip ? "application/octet-stream" : "multipart/form-data; boundary=" + boundary,
      body, cancel_fd);
  if (takes_gzip) {
    request.headers.emplace_back("Content-Encoding", "gzip");
  }
  send(std::move(request), {.attempt_ms = 300'000}, "take the file " + path);
}

}  // namespace envhost::e2b
