// GET and POST /files, which download and upload a sandbox's files.
#include <zlib.h>

#include <envhost/byte_size.hpp>
#include <envhost/call.hpp>
#include <envhost/streams.hpp>
#include <set>

#include "server/e2b_api/daemon.hpp"
#include "server/e2b_api/multipart.hpp"

namespace envhost::server::e2b {
namespace {

// Unpacks a gzip stream as it is read. A stream that is cut or damaged throws, and never just ends.
class Gunzip final : public Source {
 public:
  Gunzip(Source& packed, std::int64_t max_bytes) : packed_{packed}, max_bytes_{max_bytes} {
    constexpr int gzip_only = 16;
    if (inflateInit2(&stream_, MAX_WBITS + gzip_only) != Z_OK) {
      throw std::bad_alloc{};
    }
  }
  Gunzip(const Gunzip&) = delete;
  Gunzip& operator=(const Gunzip&) = delete;
  ~Gunzip() override { inflateEnd(&stream_); }

  std::size_t read(std::span<char> buffer) override {
    stream_.next_out = reinterpret_cast<Bytef*>(buffer.data());
    stream_.avail_out = static_cast<uInt>(buffer.size());
    while (stream_.avail_out == buffer.size()) {
      const int outcome = inflate(&stream_, Z_NO_FLUSH);
      if (outcome == Z_STREAM_END) {
        is_whole_ = true;
        inflateReset(&stream_);  // another member may follow
      } else if (outcome == Z_OK) {
        is_whole_ = false;
      } else if (outcome != Z_BUF_ERROR || !refill()) {
        if (outcome == Z_BUF_ERROR && is_whole_) {
          break;
        }
        throw Error{Code::invalid_argument, "the body is not whole and valid gzip"};
      }
    }
    const std::size_t count = buffer.size() - stream_.avail_out;
    bytes_ += static_cast<std::int64_t>(count);
    if (bytes_ > max_bytes_) {
      throw Error{Code::too_large, "the body unpacks to over " + ByteSize{max_bytes_}.text() +
                                       "; raise [server] max_upload_size"};
    }
    return count;
  }

 private:
  bool refill() {
    stream_.next_in = reinterpret_cast<Bytef*>(input_.data());
    stream_.avail_in = static_cast<uInt>(packed_.read(input_));
    return stream_.avail_in > 0;
  }

  Source& packed_;
  std::int64_t max_bytes_;
  std::int64_t bytes_ = 0;
  z_stream stream_{};
  std::array<char, 65536> input_;
  bool is_whole_ = false;
};

constexpr std::size_t max_parts = 10'000;

// Narrows the read to the one range that a request names. HTTP lets a server ignore other forms.
void apply_range(DaemonContext& context, ReadFile& read, http::Response& head) {
  constexpr std::string_view unit = "bytes=";
  const std::string_view range = context.exchange().head().header("range");
  const auto ends = http::split(range.substr(range.starts_with(unit) ? unit.size() : 0), '-');
  const std::optional<std::int64_t> from = http::count_in(ends.front());
  const std::optional<std::int64_t> to = http::count_in(ends.back());
  if (!range.starts_with(unit) || ends.size() != 2 || (!from && !to) || (!to && !ends[1].empty()) ||
      (!from && !ends[0].empty())) {
    return;
  }
  FunctionSink nowhere{[](Channel, std::string_view) {}};
  read.max_bytes = 1;
  const std::int64_t size = context.call(read, {.output = &nowhere}).size;
  const std::int64_t first = from.value_or(std::max<std::int64_t>(size - to.value_or(0), 0));
  const std::int64_t last = std::min(from ? to.value_or(size) : size, size - 1);
  if (first > last) {
    throw http::HttpError{416,
                          Code::invalid_argument,
                          "that range is not in the file",
                          {{"Content-Range", "bytes */" + std::to_string(size)}}};
  }
  // A longer range is cut short, and Content-Range tells the client so.
  read.byte_offset = first;
  read.max_bytes = std::min(last - first + 1, limits::read_bytes);
  head.status = 206;
  head.headers.emplace_back("Content-Range", "bytes " + std::to_string(first) + '-' +
                                                 std::to_string(first + *read.max_bytes - 1) + '/' +
                                                 std::to_string(size));
}

StringMap metadata_in(const http::RequestHead& head) {
  constexpr std::string_view prefix = "x-metadata-";
  StringMap metadata;
  for (const auto& [name, value] : head.headers) {
    if (name.starts_with(prefix)) {
      metadata[name.substr(prefix.size())] = value;
    }
  }
  return metadata;
}

json::object write_one(DaemonContext& context, const std::string& path, Source& contents) {
  WriteFile write{{path}};
  const StringMap metadata = metadata_in(context.exchange().head());
  StringMap& attributes = write.attributes.emplace();
  for (const auto& [name, value] : metadata) {
    attributes[std::string{metadata_prefix} + name] = value;
  }
  // The contents can be sent only once, so a folder outside the home folder is seen to first.
  if (const std::string folder = std::filesystem::path{path}.parent_path();
      !(folder + '/').starts_with(context.home() + '/')) {
    const std::scoped_lock lock{context.sandbox().folders_mutex};
    try {
      context.call(StatFile{{folder}});
    } catch (const Error& error) {
      std::ignore = error.code() == Code::not_found && context.make_folder_as_root(folder);
    }
  }
  context.call(write, {.input = &contents});
  json::object written{
      {"name", std::filesystem::path{path}.filename().native()}, {"path", path}, {"type", "file"}};
  if (StringMap shown = metadata; !shown.empty()) {
    written["metadata"] = to_json(shown);
  }
  return written;
}

json::array write_parts(DaemonContext& context, Source& body) {
  const http::RequestHead& head = context.exchange().head();
  Multipart parts{body, head.header("content-type")};
  std::set<std::string> paths;
  json::array written;
  while (const std::optional<Multipart::Part> part = parts.next_part()) {
    if (part->name != "file") {
      continue;
    }
    const std::string_view named =
        head.query.contains("path") ? head.parameter("path") : part->filename;
    if (named.empty() || !utf8::is_valid(named)) {
      throw Error{Code::invalid_argument, "each file needs a path or a filename, in UTF-8"};
    }
    const std::string path = context.absolute(named);
    if (!paths.insert(path).second || paths.size() > max_parts) {
      throw Error{Code::invalid_argument, "a request can write up to 10,000 files, each once; " +
                                              in_quotes(path) + " and the rest were not written"};
    }
    written.push_back(write_one(context, path, parts));
  }
  return written;
}

}  // namespace

void download(DaemonContext& context) {
  http::Responder& responder = context.exchange().responder();
  ReadFile read{{context.absolute(context.exchange().head().parameter("path"))}};
  read.raw = true;
  http::Response head{.content_type = std::string{http::bytes_type},
                      .headers = {{"Accept-Ranges", "bytes"}}};
  apply_range(context, read, head);
  responder.plan_stream({.head = head});
  FunctionSink sink{[&](Channel channel, std::string_view bytes) {
    if (channel == Channel::data && !bytes.empty()) {
      responder.write(bytes);
    }
  }};
  context.call(read, {.output = &sink});
  if (responder.withdraw_stream()) {
    context.exchange().send(head);  // clients know an empty file by its Content-Length
  } else {
    responder.finish_stream();
  }
}

void upload(DaemonContext& context, std::int64_t max_bytes) {
  const http::RequestHead& head = context.exchange().head();
  const std::string encoding = http::lower_case(head.header("content-encoding"));
  const bool has_parts = head.media_type() == "multipart/form-data";
  if (!encoding.empty() && encoding != "gzip" && encoding != "identity") {
    throw Error{Code::invalid_argument, "the only Content-Encoding taken is gzip"};
  }
  if (!has_parts && (head.media_type() != http::bytes_type || head.parameter("path").empty())) {
    throw Error{Code::invalid_argument,
                "send multipart/form-data, or application/octet-stream with ?path="};
  }
  Source& sent = context.exchange().stream_body(http::Exchange::Body::upload);
  const auto unpacked = encoding == "gzip" ? std::make_unique<Gunzip>(sent, max_bytes) : nullptr;
  Source& body = unpacked ? *unpacked : sent;
  json::array written;
  if (has_parts) {
    written = write_parts(context, body);
  } else {
    written.push_back(write_one(context, context.absolute(head.parameter("path")), body));
  }
  context.exchange().send(http::json_response(200, written));
}

}  // namespace envhost::server::e2b
