#include <envhost/base64.hpp>
#include <envhost/streams.hpp>

#include "guest/files/regular_file.hpp"
#include "guest/files/text_edit.hpp"
#include "guest/files/text_encoding.hpp"
#include "guest/operations.hpp"
#include "text/pager.hpp"

namespace envhost::guest {
namespace {

// A UTF-16 file's text. Its offsets then count bytes of that text.
std::optional<std::string> text_if_utf16(const RegularFile& file) {
  std::array<char, 2> start{};
  if (::pread(file.fd.get(), start.data(), start.size(), 0) != 2 ||
      !has_utf16_mark({start.data(), start.size()}) ||
      static_cast<std::size_t>(file.status.st_size) > max_edited_bytes) {
    return {};
  }
  DecodedText decoded = decode_text(read_all(file.fd.get(), max_edited_bytes));
  ::lseek(file.fd.get(), 0, SEEK_SET);
  const bool is_utf16 =
      decoded.encoding == TextEncoding::utf16_little || decoded.encoding == TextEncoding::utf16_big;
  return is_utf16 ? std::optional{std::move(decoded.text)} : std::nullopt;
}

void read_page(Source& source, const ReadFile& request, Scope& scope, ReadFile::Result& result) {
  Pager pager{request, request.page_bytes(scope.context)};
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

}  // namespace

ReadFile::Result answer(const ReadFile& request, Scope& scope) {
  const Location location = scope.workspace().find(request.path);
  const RegularFile file =
      open_regular(location.parent.get(), location.name, O_RDONLY, request.path);
  ReadFile::Result result;
  result.path = scope.workspace().shown(location.path);
  result.size = file.status.st_size;

  const bool as_text = !request.raw && request.encoding == Encoding::text;
  if (const std::optional<std::string> text = as_text ? text_if_utf16(file) : std::nullopt) {
    const std::size_t skipped =
        std::min(text->size(), static_cast<std::size_t>(request.byte_offset));
    BytesSource source{std::string_view{*text}.substr(skipped)};
    read_page(source, request, scope, result);
  } else if (request.byte_offset == 0 ||
             ::lseek(file.fd.get(), request.byte_offset, SEEK_SET) > 0) {
    FdSource source{file.fd.get()};
    read_page(source, request, scope, result);
  }
  return result;
}

}  // namespace envhost::guest
