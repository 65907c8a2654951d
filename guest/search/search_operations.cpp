#include <dirent.h>

#include <atomic>
#include <condition_variable>

#include "guest/files/page_cutter.hpp"
#include "guest/files/regular_file.hpp"
#include "guest/operations.hpp"
#include "guest/search/line_matcher.hpp"
#include "guest/search/source_walker.hpp"
#include "threads/fan_out.hpp"

namespace envhost::guest {
namespace {

// Threads take files in turn, and their matches are put back into that order.
class ParallelSearch {
 public:
  ParallelSearch(const SearchFiles& request, const Scope& scope)
      : request_{request},
        call_{scope.call},
        walker_{request, request.glob, scope},
        page_{request, scope.output_limit()} {}

  SearchFiles::Result run() {
    in_parallel([this] {
      try {
        work();
      } catch (...) {
        const std::lock_guard lock{mutex_};
        has_failed_ = true;
        turn_.notify_all();
        throw;
      }
    });
    result_.has_more = page_.has_more();
    return std::move(result_);
  }

 private:
  // With more than this held for their turn, threads wait for it.
  static constexpr std::size_t most_held_bytes = 4 * limits::mib;

  struct Batch {
    std::size_t number = 0;
    std::int64_t wanted = 0;
    std::vector<SearchMatch> matches{};
  };

  static std::size_t bytes_of(const SearchMatch& match) {
    constexpr std::size_t bytes_beside_text = 35;
    return bytes_beside_text + match.path.size() + match.text.size();
  }

  [[nodiscard]] bool is_over() const { return has_failed_ || page_.has_more(); }

  void work() {
    constexpr std::size_t batch_size = 16;
    LineMatcher matcher{request_};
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
        matcher.search(file.fd.get(), call_, [&](SearchMatch match) {
          match.path = walker_.shown(entry);
          hold(std::move(match), batch);
          return batch.wanted > 0;
        });
      }
    } catch (const Error&) {
      call_.throw_if_cancelled();  // otherwise it is unreadable or gone, and has no matches
    }
  }

  void hold(SearchMatch match, Batch& batch) {
    --batch.wanted;
    held_bytes_ += bytes_of(batch.matches.emplace_back(std::move(match)));
    if (held_bytes_ > most_held_bytes) {
      std::unique_lock lock{mutex_};
      turn_.wait(lock, [&] { return batch.number == batches_done_ || is_over(); });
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
    turn_.notify_all();
  }

  const SearchFiles& request_;
  const Call& call_;
  std::atomic<std::size_t> held_bytes_ = 0;
  std::mutex mutex_;
  std::condition_variable turn_;
  bool has_failed_ = false;
  SourceWalker walker_;
  PageCutter page_;
  std::size_t batches_taken_ = 0;
  std::size_t batches_done_ = 0;
  std::map<std::size_t, std::vector<SearchMatch>> finished_;
  SearchFiles::Result result_;
};

}  // namespace

FindFiles::Result answer(const FindFiles& request, Scope& scope) {
  SourceWalker walker{request, request.pattern, scope};
  PageCutter page{request, scope.output_limit()};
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
