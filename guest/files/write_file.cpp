#include <envhost/base64.hpp>

#include "guest/files/text_file.hpp"
#include "guest/guest_state.hpp"
#include "guest/operations.hpp"
#include "text/lines.hpp"

namespace envhost::guest {
namespace {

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

// No more of a huge file than its end.
std::string last_part_of(const RegularFile& file) {
  const off_t start = std::max<off_t>(0, file.status.st_size - max_text_bytes);
  const std::string bytes = read_part(file, start, file.status.st_size - start);
  return start > 0 ? std::string{utf8::without_partial_start(bytes)} : bytes;
}

// Text that is added to a file takes that file's encoding.
std::string bytes_to_append(const WriteFile& request, const RegularFile& old,
                            const TextCodec& codec) {
  const TextEncoding encoding = codec.encoding_of(old);
  if (encoding.mark == nullptr && !is_ascii(request.content)) {
    const std::string present = last_part_of(old);
    if (!encoding.is_known() &&
        (!utf8::is_valid(present) || present.find('\0') != std::string::npos)) {
      throw not_utf8(request.path);
    }
    if (encoding.needs_conversion() && is_utf8_beyond_ascii(present)) {
      throw is_utf8(request.path);
    }
  }
  std::string bytes = codec.encode(request.content, encoding);
  if (const ByteOrderMark* mark = mark_at_start_of(bytes);
      mark != nullptr && encoding.needs_conversion()) {
    bytes.erase(0, mark->bytes.size());
  }
  return bytes;
}

// A client that has read a file as text was shown no encoding, so its rewrite keeps the old one.
TextEncoding encoding_to_write(const WriteFile& request, const std::optional<RegularFile>& old,
                               const std::optional<SeenFile>& seen, const TextCodec& codec) {
  if (!old) {
    return codec.encoding();
  }
  TextEncoding present = codec.encoding_of(*old);
  if (request.charset) {
    const bool names_mark =
        present.needs_conversion() && is_same_charset(*request.charset, present.name());
    return names_mark ? present : codec.encoding();
  }
  if (seen && seen->was_lossy && request.content.find(utf8::replacement) != std::string::npos) {
    throw not_utf8(request.path);
  }
  if (seen && seen->encoding.charset && seen->encoding.needs_conversion()) {
    throw Error{Code::invalid_argument, "you read " + in_quotes(request.path) + " as " +
                                            seen->encoding.name() +
                                            "; give that charset, or UTF-8 to convert the file"};
  }
  return seen ? TextEncoding{seen->encoding.mark} : TextEncoding{};
}

struct Contents {
  std::optional<std::string> bytes;  // empty if the request's content is written as it is
  TextEncoding encoding{};
};

Contents contents_for(const WriteFile& request, const Location& location, Scope& scope) {
  const bool is_exact =
      request.encoding == Encoding::base64 || (scope.call.input != nullptr && !request.charset);
  if (is_exact) {
    return {request.encoding == Encoding::base64 ? std::optional{base64::decode(request.content)}
                                                 : std::nullopt};
  }
  const TextCodec codec{scope.call, request.charset};
  const std::optional<RegularFile> old = open_if_readable(location);
  if (old && old->status.st_size > 0 && request.mode == WriteMode::append) {
    return {bytes_to_append(request, *old, codec)};
  }
  const ReadSets& read_sets = scope.session.state.read_sets;
  TextEncoding encoding =
      encoding_to_write(request, old, read_sets.find(scope.context, location.path), codec);
  if (!encoding.is_known()) {
    return {};
  }
  const bool has_mark = encoding.mark != nullptr;
  const std::string_view text = has_mark ? without_utf8_mark(request.content) : request.content;
  const bool needs_utf8_mark = has_mark && !encoding.needs_conversion();
  return {codec.encode(text, encoding).insert(0, needs_utf8_mark ? utf8_mark : ""), encoding};
}

}  // namespace

WriteFile::Result answer(const WriteFile& request, Scope& scope) {
  if (names_a_folder(request.path)) {
    throw Error{Code::is_directory, in_quotes(request.path) + " names a folder; add a file name"};
  }
  if (request.charset && request.encoding == Encoding::base64) {
    throw Error{Code::invalid_argument, "charset is for text; leave it out to write exact bytes"};
  }
  if (request.attributes) {
    check_attributes(*request.attributes);
  }
  const Location location = scope.workspace().find(request.path, {.make_parents = true});
  const int access = O_WRONLY | (request.mode == WriteMode::append ? O_APPEND : 0);
  // A write that is bound to fail should fail before a long upload.
  const bool existed = open_to_change(location, access, request.path).has_value();
  if (existed && request.mode == WriteMode::create) {
    throw Error{Code::already_exists,
                in_quotes(request.path) + " already exists; use the mode overwrite to replace it"};
  }
  const Contents contents = contents_for(request, location, scope);
  const std::string& content = contents.bytes ? *contents.bytes : request.content;

  WriteFile::Result result;
  result.path = scope.workspace().shown(location.path);
  result.size = static_cast<std::int64_t>(content.size());
  StagedFile staged{location.parent.get(), location.name, request.path, existed ? 0600U : 0666U};
  if (request.attributes) {
    staged.set_attributes(*request.attributes);
  }
  staged.write(content);
  std::array<char, 65536> buffer;
  // With a charset, the call's streams carry conversions.
  Source* const input = request.charset ? nullptr : scope.call.input;
  for (std::size_t count = 0; input != nullptr && (count = input->read(buffer)) > 0;) {
    staged.write({buffer.data(), count});
    result.size += static_cast<std::int64_t>(count);
  }

  const ChangeLock lock{{location.parent.get()}};
  const std::optional<RegularFile> old = open_to_change(location, access, request.path);
  const std::optional<RegularFile> readable =
      scope.context.read_set ? open_if_readable(location) : std::nullopt;
  if (!old || request.mode == WriteMode::create) {
    staged.commit_new();
  } else if (request.mode == WriteMode::append) {
    const auto append = [&] { staged.append_to(*old); };
    readable ? keeping_read_fresh(location, *readable, scope, append) : append();
    return result;
  } else {
    if (readable) {
      scope.session.state.read_sets.check_is_fresh(scope.context, location.path, *readable,
                                                   request.path);
    }
    staged.replace(*old);
  }
  note_written(location, contents.encoding, scope);
  return result;
}

}  // namespace envhost::guest
