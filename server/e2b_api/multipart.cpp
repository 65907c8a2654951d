#include "server/e2b_api/multipart.hpp"

#include <boost/algorithm/string/replace.hpp>

#include "server/http/message.hpp"

namespace envhost::server::e2b {
namespace {

constexpr std::size_t longest_boundary = 200;
constexpr std::size_t longest_header = 16 * 1024;

Error malformed(const std::string& how) {
  return {Code::invalid_argument, "the multipart body is malformed: " + how};
}

// A backslash escapes only a backslash or a quote, since some clients send it unescaped.
std::string take_quoted(std::string_view& text) {
  std::string value;
  for (text.remove_prefix(1); !text.empty() && text[0] != '"'; text.remove_prefix(1)) {
    text.remove_prefix(text.starts_with("\\\\") || text.starts_with("\\\"") ? 1 : 0);
    value += text[0];
  }
  return value;
}

// Finds a parameter in a header's value like: form-data; name="file"; filename="a;b"
std::string parameter_of(std::string_view text, std::string_view wanted) {
  for (std::size_t start = 0; (start = text.find(';')) != std::string_view::npos;) {
    text.remove_prefix(std::min(text.find_first_not_of("; \t", start), text.size()));
    const std::string name = http::lower_case(text.substr(0, text.find('=')));
    text.remove_prefix(std::min(name.size() + 1, text.size()));
    std::string value =
        text.starts_with('"') ? take_quoted(text) : std::string{text.substr(0, text.find(';'))};
    if (name == wanted) {
      return value;
    }
  }
  return {};
}

}  // namespace

Multipart::Multipart(Source& body, std::string_view content_type) : body_{body} {
  const std::string boundary = parameter_of(content_type, "boundary");
  if (boundary.empty() || boundary.size() > longest_boundary) {
    throw malformed("its Content-Type needs a boundary of up to 200 characters");
  }
  delimiter_ = "\r\n--" + boundary;
}

void Multipart::read_more() {
  std::array<char, 65536> buffer;
  const std::size_t count = body_.read(buffer);
  if (count == 0) {
    throw malformed("it ends before its last boundary");
  }
  pending_.append(buffer.data(), count);
}

std::size_t Multipart::read(std::span<char> buffer) {
  for (;; read_more()) {
    const std::size_t found = pending_.find(delimiter_);
    // The last bytes may be the start of a delimiter.
    const std::size_t safe = found != std::string::npos
                                 ? found
                                 : pending_.size() - std::min(pending_.size(), delimiter_.size());
    if (safe > 0 || found == 0) {
      const std::size_t count = pending_.copy(buffer.data(), std::min(safe, buffer.size()));
      pending_.erase(0, count);
      return count;
    }
  }
}

std::string Multipart::take_through(std::string_view end) {
  while (pending_.find(end) == std::string::npos && pending_.size() < longest_header + end.size()) {
    read_more();
  }
  const std::size_t size = pending_.find(end);
  if (size > longest_header) {
    throw malformed("a part's header is over 16 KiB");
  }
  std::string taken = pending_.substr(0, size);
  pending_.erase(0, size + end.size());
  return taken;
}

std::optional<Multipart::Part> Multipart::next_part() {
  std::array<char, 65536> skipped;
  while (read(skipped) > 0) {
  }
  while (pending_.size() < delimiter_.size() + 2) {
    read_more();
  }
  if (std::string_view{pending_}.substr(delimiter_.size()).starts_with("--")) {
    return {};
  }
  pending_.erase(0, delimiter_.size());
  const std::string header = take_through("\r\n\r\n");
  // A part with no contents needs no empty line (RFC 2046), so that break may be the delimiter's.
  const std::string_view boundary_line = std::string_view{delimiter_}.substr(2);
  while (pending_.size() < boundary_line.size()) {
    read_more();
  }
  if (pending_.starts_with(boundary_line)) {
    pending_.insert(0, "\r\n");
  }
  Part part;
  for (std::string_view line : http::split(header, '\n')) {
    line.remove_suffix(line.ends_with('\r') ? 1 : 0);
    if (http::lower_case(line).starts_with("content-disposition:")) {
      part = {parameter_of(line, "name"), parameter_of(line, "filename")};
    }
  }
  for (const auto& [escape, letter] : {std::pair{"%22", "\""}, {"%0D", "\r"}, {"%0A", "\n"}}) {
    boost::replace_all(part.filename, escape, letter);
  }
  return part;
}

}  // namespace envhost::server::e2b
