// Picks one page of a file from a stream of its bytes, in constant memory.
#pragma once

#include <envhost/operations/files.hpp>
#include <envhost/utf8.hpp>

namespace envhost {

// The caller skips `byteOffset` bytes, then feeds the rest until the pager has had enough.
class Pager {
 public:
  Pager(const ReadFile& request, std::int64_t max_bytes, char line_end = '\n')
      : line_end_{line_end},
        first_byte_{request.byte_offset},
        first_line_{request.line_offset},
        lines_to_skip_{request.line_offset},
        lines_left_{request.line_count.value_or(max_json_integer)},
        room_{max_bytes} {}

  // Returns the part of `bytes` that belongs to the page.
  std::string_view feed(std::string_view bytes) {
    const std::size_t skipped = span_of_lines(bytes, lines_to_skip_);
    skipped_ += static_cast<std::int64_t>(skipped);
    bytes.remove_prefix(skipped);
    std::string_view page = bytes.substr(0, static_cast<std::size_t>(room_));
    page = page.substr(0, span_of_lines(page, lines_left_));
    room_ -= static_cast<std::int64_t>(page.size());
    has_more_ = has_more_ || page.size() < bytes.size();
    return page;
  }

  [[nodiscard]] bool has_more() const { return has_more_; }

  // Makes the fed page valid text that ends at a line's end, or failing that a character's.
  void finish_text(ReadFile::Result& result) const {
    std::string& page = result.content;
    if (has_more_) {
      const std::size_t newline = page.rfind(line_end_);
      const std::size_t whole = utf8::without_partial_end(page).size();
      page.resize(newline != std::string::npos ? newline + 1 : whole > 0 ? whole : page.size());
    }
    finish_bytes(result, static_cast<std::int64_t>(page.size()));
    if (has_more_ && page.ends_with(line_end_) && first_byte_ == 0) {
      result.next_line_offset = first_line_ + std::count(page.begin(), page.end(), line_end_);
    }
    result.lossy = utf8::repair(page);
  }

  void finish_bytes(ReadFile::Result& result, std::int64_t page_size) const {
    result.has_more = has_more_;
    if (has_more_) {
      result.next_byte_offset = first_byte_ + skipped_ + page_size;
    }
  }

 private:
  // How many bytes the next `lines` lines take up in `bytes`; counts them off.
  std::size_t span_of_lines(std::string_view bytes, std::int64_t& lines) const {
    if (lines == max_json_integer) {
      return bytes.size();
    }
    std::size_t end = 0;
    for (; lines > 0; --lines) {
      const std::size_t newline = bytes.find(line_end_, end);
      if (newline == std::string_view::npos) {
        return bytes.size();
      }
      end = newline + 1;
    }
    return end;
  }

  char line_end_;
  std::int64_t first_byte_;
  std::int64_t first_line_;
  std::int64_t lines_to_skip_;
  std::int64_t lines_left_;
  std::int64_t room_;
  std::int64_t skipped_ = 0;
  bool has_more_ = false;
};

}  // namespace envhost
