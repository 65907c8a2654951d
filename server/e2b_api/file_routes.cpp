// GET and POST /files
#include <envhost/streams.hpp>
#include <set>

#include "server/e2b_api/daemon.hpp"
#include "server/e2b_api/gunzip.hpp"
#include "server/e2b_api/multipart.hpp"

namespace envhost::host::e2b {
namespace {

constexpr std::size_t most_parts = 10'000;

// Narrows the read to the one range that a request names. HTTP lets a server ignore other forms.
void apply_range(Visit& visit, ReadFile& read, http::Response& head) {
  constexpr std::string_view unit = "bytes=";
  const std::string_view range = visit.exchange().head().header("range");
  const auto ends = http::split(range.substr(range.starts_with(unit) ? unit.size() : 0), '-');
  const std::optional<std::int64_t> from = http::count_in(ends.front());
  const std::optional<std::int64_t> to = http::count_in(ends.back());
  if (!range.starts_with(unit) || ends.size() != 2 || (!from && !to) || (!to && !ends[1].empty()) ||
      (!from && !ends[0].empty())) {
    return;
  }
  FunctionSink nowhere{[](Channel, std::string_view) {}};
  read.max_bytes = 1;
  const std::int64_t size = visit.call(read, {.output = &nowhere}).size;
  const std::int64_t first = from.value_or(std::max<std::int64_t>(size - to.value_or(0), 0));
  const std::int64_t last = std::min(from ? to.value_or(size) : size, size - 1);
  if (first > last) {
    throw http::Refusal{416,
                        Code::invalid_argument,
                        "that range is not in the file",
                        {{"Content-Range", "bytes */" + std::to_string(size)}}};
  }
  // A longer range is cut short, which its header says.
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

json::object write_one(Visit& visit, const std::string& path, Source& contents) {
  WriteFile write{{path}};
  write.attributes = metadata_in(visit.exchange().head());
  visit.call(write, {.input = &contents});
  json::object written{
      {"name", std::filesystem::path{path}.filename().native()}, {"path", path}, {"type", "file"}};
  if (!write.attributes->empty()) {
    written["metadata"] = to_json(write.attributes);
  }
  return written;
}

json::array write_parts(Visit& visit, Source& body) {
  const http::RequestHead& head = visit.exchange().head();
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
    const std::string path = visit.absolute(named);
    if (!paths.insert(path).second || paths.size() > most_parts) {
      throw Error{Code::invalid_argument, "a request can write up to 10,000 files, each once; " +
                                              in_quotes(path) + " and the rest were not written"};
    }
    written.push_back(write_one(visit, path, parts));
  }
  return written;
}

}  // namespace

void download(Visit& visit) {
  http::Responder& responder = visit.exchange().responder();
  ReadFile read{{visit.absolute(visit.exchange().head().parameter("path"))}};
  read.raw = true;
  http::Response head{.content_type = std::string{http::bytes_type},
                      .headers = {{"Accept-Ranges", "bytes"}}};
  apply_range(visit, read, head);
  responder.plan_stream({.head = head});
  FunctionSink sink{[&](Channel channel, std::string_view bytes) {
    if (channel == Channel::data && !bytes.empty()) {
      responder.write(bytes);
    }
  }};
  visit.call(read, {.output = &sink});
  if (responder.withdraw_stream()) {
    visit.exchange().send(head);  // clients know an empty file by its Content-Length
  } else {
    responder.finish_stream();
  }
}

void upload(Visit& visit, std::int64_t most_bytes) {
  const http::RequestHead& head = visit.exchange().head();
  const std::string encoding = http::lower_case(head.header("content-encoding"));
  const bool has_parts = head.media_type() == "multipart/form-data";
  if (!encoding.empty() && encoding != "gzip" && encoding != "identity") {
    throw Error{Code::invalid_argument, "the only Content-Encoding taken is gzip"};
  }
  if (!has_parts && (head.media_type() != http::bytes_type || head.parameter("path").empty())) {
    throw Error{Code::invalid_argument,
                "send multipart/form-data, or application/octet-stream with ?path="};
  }
  Source& sent = visit.exchange().stream_body(/*is_interactive=*/false);
  const auto unpacked = encoding == "gzip" ? std::make_unique<Gunzip>(sent, most_bytes) : nullptr;
  Source& body = unpacked ? *unpacked : sent;
  json::array written;
  if (has_parts) {
    written = write_parts(visit, body);
  } else {
    written.push_back(write_one(visit, visit.absolute(head.parameter("path")), body));
  }
  visit.exchange().send(http::json_response(200, written));
}

}  // namespace envhost::host::e2b
