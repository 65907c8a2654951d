#include <envhost/base64.hpp>
#include <envhost/streams.hpp>

#include "guest/files/regular_file.hpp"
#include "guest/files/staged_file.hpp"
#include "guest/files/text_file.hpp"
#include "guest/operations.hpp"
#include "text/pager.hpp"

namespace envhost::guest {
namespace {

// Returns the text of a UTF-16 file as UTF-8. The request's offsets then count bytes of that text.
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

// A running program cannot be opened for writing, but its file can still be replaced.
std::optional<RegularFile> open_to_change(const Location& location, int access,
                                          const std::string& shown) {
  try {
    return open_if_present(location.parent.get(), location.name, access, shown);
  } catch (const Error& error) {
    if (error.code() != Code::busy) {
      throw;
    }
    return open_if_present(location.parent.get(), location.name, O_RDONLY, shown);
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

WriteFile::Result answer(const WriteFile& request, Scope& scope) {
  if (names_a_folder(request.path)) {
    throw Error{Code::is_directory, in_quotes(request.path) + " names a folder; add a file name"};
  }
  if (request.attributes) {
    check_attributes(*request.attributes);
  }
  const bool is_base64 = request.encoding == Encoding::base64;
  const std::string decoded = is_base64 ? base64::decode(request.content) : std::string{};
  const std::string_view content = is_base64 ? decoded : request.content;
  const Location location = scope.workspace().find(request.path, {.make_parents = true});
  const int access = O_WRONLY | (request.mode == WriteMode::append ? O_APPEND : 0);
  // A write that is bound to fail should fail before a long upload.
  const bool existed = open_to_change(location, access, request.path).has_value();
  if (existed && request.mode == WriteMode::create) {
    throw Error{Code::already_exists,
                in_quotes(request.path) + " already exists; use the mode overwrite to replace it"};
  }

  WriteFile::Result result;
  result.path = scope.workspace().shown(location.path);
  result.size = static_cast<std::int64_t>(content.size());
  StagedFile staged{location.parent.get(), location.name, request.path, existed ? 0600U : 0666U};
  if (request.attributes) {
    staged.set_attributes(*request.attributes);
  }
  staged.write(content);
  std::array<char, 65536> buffer;
  for (std::size_t count = 0;
       scope.call.input != nullptr && (count = scope.call.input->read(buffer)) > 0;) {
    staged.write({buffer.data(), count});
    result.size += static_cast<std::int64_t>(count);
  }

  const ChangeLock lock{location.parent.get()};
  const std::optional<RegularFile> old = open_to_change(location, access, request.path);
  if (!old || request.mode == WriteMode::create) {
    staged.commit_new();
  } else if (request.mode == WriteMode::append) {
    staged.append_to(*old);
  } else {
    staged.replace(*old);
  }
  return result;
}

EditFile::Result answer(const EditFile& request, Scope& scope) {
  if (request.search.empty()) {
    throw Error{Code::invalid_argument,
                "search is empty; to add text, include a nearby line or use write_file"};
  }
  const Location location = scope.workspace().find(request.path);
  const ChangeLock lock{location.parent.get()};
  const RegularFile old = open_regular(location.parent.get(), location.name, O_RDWR, request.path);
  if (static_cast<std::size_t>(old.status.st_size) > max_edited_bytes) {
    throw Error{Code::too_large,
                in_quotes(request.path) + " is over 64 MiB; change it with a command such as sed"};
  }
  std::string bytes = read_all(old.fd.get(), 2 * max_edited_bytes);
  ::lseek(old.fd.get(), 0, SEEK_SET);
  const DecodedText decoded = decode_text(std::move(bytes));
  Edited edited = edit_text(decoded.text, request.search, request.replace, request.replace_all);

  StagedFile staged{location.parent.get(), location.name, request.path, 0600};
  staged.write(encode_text(std::move(edited.text), decoded.encoding));
  staged.replace(old);
  return {{scope.workspace().shown(location.path)}, edited.replacements};
}

}  // namespace envhost::guest
