// find_files and search_files.
#include <atomic>
#include <condition_variable>
#include <set>

#include "guest/files/paginator.hpp"
#include "guest/operations.hpp"
#include "guest/search/line_matcher.hpp"
#include "guest/search/source_walker.hpp"
#include "threads/fan_out.hpp"

namespace envhost::guest {
namespace {

bool looks_like_regex(std::string_view pattern) {
  static const RE2 signs{R"(\||\.[*+]|\\[[:punct:]bdsw]|^\^|\$$|\[.+\]|\(\?|[)\w][*+?]$)"};
  return RE2::PartialMatch({pattern.data(), pattern.size()}, signs);
}

// Threads take batches of files in name order, and their matches are put back into that order.
class ParallelSearch {
 public:
  ParallelSearch(const SearchFiles& request, const Scope& scope)
      : request_{request},
        call_{scope.call},
        codec_{scope.call, request.charset},
        walker_{request, request.glob, scope},
        page_{request, scope.output_limit()} {}

  SearchFiles::Result run() {
    in_parallel([this] {
      try {
        work();
      } catch (...) {
        const std::lock_guard lock{mutex_};
        has_failed_ = true;
        batch_done_.notify_all();
        throw;
      }
    });
    result_.has_more = page_.has_more();
    if (std::string text = note(); !text.empty()) {
      result_.note = std::move(text);
    }
    return std::move(result_);
  }

 private:
  // When more matches than this are buffered, a thread waits until all earlier batches are done.
  static constexpr std::size_t most_held_bytes = 4 * limits::mib;

  struct Batch {
    std::size_t number = 0;
    std::int64_t wanted = 0;
    std::vector<SearchMatch> matches{};
  };

  static std::size_t bytes_of(const SearchMatch& match) {
    constexpr std::size_t bytes_beside_text = 35;
    std::size_t bytes = bytes_beside_text + match.path.size() + match.text.size();
    for (const auto* lines : {&match.before, &match.after}) {
      for (const std::string& line : lines->value_or(std::vector<std::string>{})) {
        bytes += line.size() + 8;
      }
    }
    return bytes;
  }

  [[nodiscard]] std::string note() const {
    const bool found_none = result_.matches.empty() && request_.offset == 0;
    const bool shows_broken_text = std::ranges::any_of(
        result_.matches, [](const SearchMatch& match) { return !utf8::is_valid(match.text); });
    std::string text;
    if (!not_utf8_.empty() && (found_none || shows_broken_text || !is_ascii(request_.pattern))) {
      text = in_quotes(*not_utf8_.begin()) +
             (not_utf8_.size() == 1
                  ? " is"
                  : " and " + std::to_string(not_utf8_.size() - 1) + " more files are") +
             " not UTF-8" + (request_.charset ? " or " + *request_.charset : "") +
             "; to search beyond ASCII there, " + std::string{charset_advice} + '.';
    } else if (found_none && saw_binary_ && walker_.is_of_one_file()) {
      text = "The file is binary, and was not searched; if it is text, " +
             std::string{charset_advice} + '.';
    }
    if (found_none && !request_.regex && looks_like_regex(request_.pattern)) {
      text += text.empty() ? "" : " ";
      text += "The pattern was taken as literal text; for a regular expression, set regex.";
    }
    return text;
  }

  [[nodiscard]] bool is_over() const { return has_failed_ || page_.has_more(); }

  void work() {
    constexpr std::size_t batch_size = 16;
    LineMatcher matcher{request_, call_, codec_};
    std::unique_lock lock{mutex_};
    while (!is_over()) {
      std::vector<TreeWalker::Entry> entries;
      for (std::optional<TreeWalker::Entry> entry;
           entries.size() < batch_size && (entry = walker_.next());) {
        entries.push_back(std::move(*entry));
      }
      if (entries.empty()) {
        return;
      }
      Batch batch{.number = batches_taken_++, .wanted = request_.offset + request_.limit + 1};
      lock.unlock();
      for (const TreeWalker::Entry& entry : entries) {
        search_file(matcher, entry, batch);
      }
      lock.lock();
      finished_[batch.number] = std::move(batch.matches);
      take_finished();
    }
  }

  void search_file(LineMatcher& matcher, const TreeWalker::Entry& entry, Batch& batch) {
    try {
      if (entry.type == DT_REG && batch.wanted > 0) {
        const RegularFile file =
            open_regular(entry.parent->get(), entry.name, O_RDONLY, entry.path);
        const LineMatcher::Outcome outcome = matcher.search(file, [&](SearchMatch match) {
          match.path = walker_.shown(entry);
          hold(std::move(match), batch);
          return batch.wanted > 0;
        });
        if (outcome == LineMatcher::Outcome::binary) {
          saw_binary_ = true;
        } else if (outcome == LineMatcher::Outcome::not_utf8) {
          const std::lock_guard lock{mutex_};
          not_utf8_.insert(walker_.shown(entry));
        }
      }
    } catch (const Error&) {
      call_.throw_if_cancelled();  // otherwise the file is unreadable or gone
    }
  }

  void hold(SearchMatch match, Batch& batch) {
    --batch.wanted;
    held_bytes_ += bytes_of(batch.matches.emplace_back(std::move(match)));
    if (held_bytes_ > most_held_bytes) {
      std::unique_lock lock{mutex_};
      batch_done_.wait(lock, [&] { return batch.number == batches_done_ || is_over(); });
      take(std::exchange(batch.matches, {}));
      batch.wanted = is_over() ? 0 : batch.wanted;
    }
  }

  void take(std::vector<SearchMatch> matches) {
    for (SearchMatch& match : matches) {
      held_bytes_ -= bytes_of(match);
      if (!is_over() && page_.takes(bytes_of(match))) {
        result_.matches.push_back(std::move(match));
      }
    }
  }

  void take_finished() {
    for (; !finished_.empty() && finished_.begin()->first == batches_done_; ++batches_done_) {
      take(std::move(finished_.begin()->second));
      finished_.erase(finished_.begin());
    }
    batch_done_.notify_all();
  }

  const SearchFiles& request_;
  const Call& call_;
  TextCodec codec_;
  std::atomic<bool> saw_binary_ = false;
  std::atomic<std::size_t> held_bytes_ = 0;
  std::mutex mutex_;
  std::condition_variable batch_done_;
  bool has_failed_ = false;
  SourceWalker walker_;
  Paginator page_;
  std::size_t batches_taken_ = 0;
  std::size_t batches_done_ = 0;
  std::map<std::size_t, std::vector<SearchMatch>> finished_;
  std::set<std::string> not_utf8_;
  SearchFiles::Result result_;
};

}  // namespace

FindFiles::Result answer(const FindFiles& request, Scope& scope) {
  SourceWalker walker{request, request.pattern, scope};
  Paginator page{request, scope.output_limit()};
  FindFiles::Result result;
  for (std::optional<TreeWalker::Entry> entry; !page.has_more() && (entry = walker.next());) {
    if (std::string path = walker.shown(*entry); page.takes(path.size() + 3)) {
      result.paths.push_back(std::move(path));
    }
  }
  result.has_more = page.has_more();
  return result;
}

SearchFiles::Result answer(const SearchFiles& request, Scope& scope) {
  return ParallelSearch{request, scope}.run();
}

}  // namespace envhost::guest
