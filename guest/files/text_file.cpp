#include "guest/files/text_file.hpp"

#include "guest/guest_state.hpp"
#include "wire/fingerprints.hpp"

namespace envhost::guest {

TextFile::TextFile(const Location& location, std::string shown, const TextCodec& codec)
    : location_{location},
      shown_{std::move(shown)},
      file_{open_regular(location.parent.get(), location.name, O_RDWR, shown_)},
      encoding_{codec.encoding_of(file_)} {
  if (file_.status.st_size > max_text_bytes) {
    throw Error{Code::too_large,
                in_quotes(shown_) + " is over 64 MiB; change it with a command such as sed"};
  }
  bytes_ = read_whole(file_);
  is_in_known_encoding_ =
      encoding_.is_known() || (utf8::is_valid(bytes_) && bytes_.find('\0') == std::string::npos);
  if (encoding_.needs_conversion()) {
    is_utf8_despite_charset_ = encoding_.charset && is_utf8_beyond_ascii(bytes_);
    converted_ = codec.decode(bytes_, encoding_, shown_);
    // Some encodings have two spellings of one character.
    if (!bytes_.empty() && codec.encode(*converted_, encoding_) != bytes_) {
      throw Error{Code::invalid_argument,
                  "writing " + in_quotes(shown_) + " back as " + encoding_.name() +
                      " would change bytes outside the edit; give another charset, or none for an "
                      "edit that is all ASCII"};
    }
  }
}

void TextFile::check_can_hold(std::string_view text) const {
  if (!is_in_known_encoding_ && !is_ascii(text)) {
    throw not_utf8(shown_);
  }
  if (is_utf8_despite_charset_ && !is_ascii(text)) {
    throw is_utf8(shown_);
  }
}

void TextFile::check_is_unchanged() const {
  const std::optional<struct stat> now = stat_at(location_.parent.get(), location_.name);
  if (!now || wire::fingerprint_of(*now) != wire::fingerprint_of(file_.status)) {
    throw Error{Code::conflict, "another program changed " + in_quotes(shown_) +
                                    " just now, so nothing was written; try again"};
  }
}

void TextFile::replace_with(StagedFile& staged, Scope& scope) const {
  keeping_read_fresh(location_, file_, scope, [&] { staged.replace(file_); });
}

Error not_utf8(const std::string& shown) {
  return {Code::invalid_argument, in_quotes(shown) +
                                      " is not UTF-8, so text beyond ASCII would not fit it, and "
                                      "nothing was changed; " +
                                      std::string{charset_advice}};
}

bool is_utf8_beyond_ascii(std::string_view bytes) {
  return !is_ascii(bytes) && utf8::is_valid(bytes) && bytes.find('\0') == std::string_view::npos;
}

Error is_utf8(const std::string& shown) {
  return {Code::invalid_argument,
          in_quotes(shown) +
              " is UTF-8, and would end up in two encodings, so nothing was "
              "changed; change that file in a call with no charset"};
}

void keeping_read_fresh(const Location& location, const RegularFile& old, Scope& scope,
                        const std::function<void()>& change) {
  const std::optional<SeenFile> seen =
      scope.session.state.read_sets.find(scope.context, location.path);
  const bool was_fresh = seen && seen->version == version_of(old);
  change();
  if (was_fresh) {
    note_written(location, seen->encoding, scope, seen->was_lossy);
  }
}

void note_written(const Location& location, const TextEncoding& encoding, Scope& scope,
                  bool was_lossy) {
  if (const std::optional<RegularFile> file =
          scope.context.read_set ? open_if_readable(location) : std::nullopt) {
    scope.session.state.read_sets.note(scope.context, location.path,
                                       {version_of(*file), encoding, was_lossy});
  }
}

}  // namespace envhost::guest
