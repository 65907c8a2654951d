// A text file that is read whole, changed in memory and written back in its own encoding.
#pragma once

#include "guest/files/staged_file.hpp"
#include "guest/files/text_codec.hpp"
#include "guest/session.hpp"

namespace envhost::guest {

// Hold a ChangeLock on the file's folder for as long as this lives.
class TextFile {
 public:
  // `location` is borrowed. Throws if the text would not turn back into the same bytes.
  TextFile(const Location& location, std::string shown, const TextCodec& codec);

  [[nodiscard]] const RegularFile& file() const { return file_; }
  [[nodiscard]] const std::string& bytes() const { return bytes_; }
  [[nodiscard]] const TextEncoding& encoding() const { return encoding_; }
  // In no known encoding, this is the file's bytes.
  [[nodiscard]] const std::string& text() const { return converted_ ? *converted_ : bytes_; }
  [[nodiscard]] bool is_in_known_encoding() const { return is_in_known_encoding_; }

  // Throws if `text` goes beyond ASCII, and the file's encoding is unknown or not the charset.
  void check_can_hold(std::string_view text) const;

  // Throws conflict if a program that takes no lock, such as an editor, has saved it meanwhile.
  void check_is_unchanged() const;

  // Replaces the file. A client that had read the old contents counts as knowing the new ones.
  void replace_with(StagedFile& staged, Scope& scope) const;

 private:
  const Location& location_;
  std::string shown_;
  RegularFile file_;
  std::string bytes_;
  TextEncoding encoding_;
  std::optional<std::string> converted_;
  bool is_in_known_encoding_;
  bool is_utf8_despite_charset_ = false;
};

Error not_utf8(const std::string& shown);

// Text in another encoding is hardly ever that by chance.
bool is_utf8_beyond_ascii(std::string_view bytes);
Error is_utf8(const std::string& shown);

// Runs `change`, which changes a part of the file, and keeps the client's read of it fresh if it
// was. `old` must be open for reading.
void keeping_read_fresh(const Location& location, const RegularFile& old, Scope& scope,
                        const std::function<void()>& change);

// Records that the client knows the file as it now is.
void note_written(const Location& location, const TextEncoding& encoding, Scope& scope,
                  bool was_lossy = false);

}  // namespace envhost::guest
