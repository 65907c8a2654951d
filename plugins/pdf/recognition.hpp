// Guesses which reads are of PDFs, at next to no cost for the others. The file's magic decides.
#pragma once

#include <boost/algorithm/string/predicate.hpp>
#include <deque>
#include <envhost/operations/files.hpp>
#include <mutex>

namespace envhost::pdf {

inline constexpr std::string_view magic = "%PDF-";
// Readers accept this much before the magic, as a mail gateway may have put there.
inline constexpr std::size_t header_bytes = 1024;

inline bool has_pdf_name(std::string_view path) {
  return boost::algorithm::iends_with(path, ".pdf");
}

// Under another name, text that merely mentions the magic must stay text.
inline bool is_pdf(std::string_view path, std::string_view header) {
  return has_pdf_name(path) ? header.find(magic) != std::string_view::npos
                            : header.starts_with(magic);
}

// Looks at the two ends of an ordinary read's JSON without parsing it. A quotation mark inside a
// string is escaped, so neither a path nor content can pass for a key.
inline bool hints_at_pdf(const ReadFile& request, std::string_view result) {
  const std::size_t near = 512 + request.path.size();
  const std::string_view head = result.substr(0, near);
  if (request.line_offset == 0 && request.byte_offset == 0) {
    return head.find(R"("content":"%PDF-)") != std::string_view::npos;
  }
  // A later page lacks the magic, but is seldom valid text.
  const std::string_view tail = result.substr(result.size() - head.size());
  return tail.find(R"("lossy":true)") != std::string_view::npos;
}

// The latest paths that proved to be PDFs under another name, so that their later pages are taken
// for PDFs too. Safe from many threads.
class KnownPaths {
 public:
  [[nodiscard]] bool contains(const std::string& path) const {
    const std::lock_guard lock{mutex_};
    return std::ranges::find(paths_, path) != paths_.end();
  }

  void note(const std::string& path, bool holds_pdf) {
    const std::lock_guard lock{mutex_};
    std::erase(paths_, path);
    if (holds_pdf && !has_pdf_name(path)) {
      paths_.push_front(path);
      paths_.resize(std::min(paths_.size(), capacity));
    }
  }

 private:
  static constexpr std::size_t capacity = 64;

  mutable std::mutex mutex_;
  std::deque<std::string> paths_;
};

}  // namespace envhost::pdf
