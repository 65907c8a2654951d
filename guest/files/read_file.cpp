#include <envhost/base64.hpp>
#include <envhost/streams.hpp>

#include "guest/files/text_codec.hpp"
#include "guest/guest_state.hpp"
#include "guest/operations.hpp"
#include "text/lines.hpp"
#include "text/pager.hpp"

namespace envhost::guest {
namespace {

// Nearly every file shows an LF at once. Only one that has CRs instead is read to its end.
char line_end_in(const RegularFile& file) {
  bool has_cr = false;
  for (off_t offset = 0, size = 1024; offset < file.status.st_size;
       offset += std::exchange(size, 65536)) {
    const std::string block = read_part(file, offset, static_cast<std::size_t>(size));
    has_cr = has_cr || block.find('\r') != std::string::npos;
    if (block.find('\n') != std::string::npos || (!has_cr && offset > 0)) {
      return '\n';
    }
  }
  return has_cr ? '\r' : '\n';
}

void read_page(Source& source, char line_end, const ReadFile& request, Scope& scope,
               ReadFile::Result& result) {
  Pager pager{request, request.page_bytes(scope.context), line_end};
  std::int64_t page_size = 0;
  std::array<char, 65536> buffer;
  for (std::size_t count = 0; !pager.has_more() && (count = source.read(buffer)) > 0;) {
    const std::string_view part = pager.feed({buffer.data(), count});
    page_size += static_cast<std::int64_t>(part.size());
    if (request.raw) {
      scope.sink().write(Channel::data, part);
    } else {
      result.content += part;
    }
    if (part.empty()) {
      scope.call.throw_if_cancelled();
    }
  }
  if (request.raw || request.encoding == Encoding::base64) {
    pager.finish_bytes(result, page_size);
    result.content = base64::encode(result.content);
  } else {
    pager.finish_text(result);
  }
}

// Returns nothing for a file that is read as UTF-8. That includes one with a mark that it does not
// live up to, since a damaged file should still be readable.
std::optional<std::string> converted_text(const RegularFile& file, const TextCodec& codec,
                                          const TextEncoding& encoding, const std::string& shown) {
  const bool is_too_large = file.status.st_size > max_text_bytes;
  if (!encoding.needs_conversion() || (is_too_large && encoding.mark != nullptr)) {
    return {};
  }
  if (is_too_large) {
    throw Error{Code::too_large,
                in_quotes(shown) + " is over 64 MiB; convert it with a command such as iconv"};
  }
  if (encoding.mark == nullptr) {
    return codec.decode(read_whole(file), encoding, shown);
  }
  Conversion text = codec.decode(read_whole(file), encoding);
  return text.failed_at ? std::nullopt : std::optional{std::move(text.bytes)};
}

std::optional<std::string> note_on(const TextEncoding& encoding, bool is_lossy) {
  if (encoding.mark != nullptr) {
    return is_lossy ? "The file has the byte-order mark of " + encoding.name() +
                          ", but is damaged or too large to convert."
                    : encoding.name() + " with a byte-order mark.";
  }
  if (is_lossy && !encoding.is_known()) {
    return "The file is not UTF-8, so some characters are shown as \uFFFD; " +
           std::string{charset_advice} + '.';
  }
  return {};
}

// A look at a few lines does not show what else has changed, so it renews no earlier read.
void note_read(const ReadFile& request, const ReadFile::Result& result, const std::string& path,
               SeenFile seen, Scope& scope) {
  ReadSets& read_sets = scope.session.state.read_sets;
  const bool is_from_start = request.line_offset == 0 && request.byte_offset == 0 &&
                             !(request.line_count && result.has_more);
  const std::optional<SeenFile> earlier =
      is_from_start ? std::nullopt : read_sets.find(scope.context, path);
  if (!earlier || earlier->version == seen.version) {
    seen.was_lossy = result.lossy || (earlier && earlier->was_lossy);
    read_sets.note(scope.context, path, std::move(seen));
  }
}

}  // namespace

ReadFile::Result answer(const ReadFile& request, Scope& scope) {
  const bool as_text = !request.raw && request.encoding == Encoding::text;
  if (request.charset && !as_text) {
    throw Error{Code::invalid_argument, "charset is for text; leave it out to get exact bytes"};
  }
  const Location location = scope.workspace().find(request.path);
  const RegularFile file =
      open_regular(location.parent.get(), location.name, O_RDONLY, request.path);
  ReadFile::Result result;
  result.path = scope.workspace().shown(location.path);
  result.size = file.status.st_size;
  // Taken first, so that a change during the read makes the read stale.
  const bool is_tracked = scope.context.read_set && !request.raw;
  const std::uint64_t version = is_tracked ? version_of(file) : 0;

  const TextCodec codec{scope.call, request.charset};
  const TextEncoding encoding = as_text ? codec.encoding_of(file) : TextEncoding{};
  if (const std::optional<std::string> text = converted_text(file, codec, encoding, request.path)) {
    // The request's offsets count bytes of the converted text.
    const std::size_t skipped =
        std::min(text->size(), static_cast<std::size_t>(request.byte_offset));
    BytesSource source{std::string_view{*text}.substr(skipped)};
    read_page(source, line_end_of(*text), request, scope, result);
  } else if (request.byte_offset == 0 ||
             ::lseek(file.fd.get(), request.byte_offset, SEEK_SET) > 0) {
    FdSource source{file.fd.get()};
    const bool counts_lines = as_text || request.line_offset > 0 || request.line_count;
    read_page(source, counts_lines ? line_end_in(file) : '\n', request, scope, result);
  }
  result.note = note_on(encoding, result.lossy);
  if (is_tracked) {
    note_read(request, result, location.path, {version, encoding}, scope);
  }
  return result;
}

}  // namespace envhost::guest
