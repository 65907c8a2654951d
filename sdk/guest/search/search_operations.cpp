#include <dirent.h>

#include <envhost/parallel.hpp>

#include "guest/files/page_cutter.hpp"
#include "guest/files/regular_file.hpp"
#include "guest/operations.hpp"
#include "guest/search/line_matcher.hpp"
#include "guest/search/source_walker.hpp"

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
    in_parallel([this] { work(); });
    result_.has_more = page_.has_more();
    return std::move(result_);
  }

 private:
  void work() {
    constexpr std::size_t batch_size = 16;
    LineMatcher matcher{request_};
    const auto most = static_cast<std::size_t>(request_.offset + request_.limit + 1);
    std::unique_lock lock{mutex_};
    while (!page_.has_more()) {
      std::vector<TreeWalker::Entry> batch;
      for (std::optional<TreeWalker::Entry> entry;
           batch.size() < batch_size && (entry = walker_.next());) {
        batch.push_back(std::move(*entry));
      }
      if (batch.empty()) {
        return;
      }
      const std::size_t number = batches_taken_++;
      lock.unlock();
      std::vector<SearchMatch> matches;
      for (const TreeWalker::Entry& entry : batch) {
        for (SearchMatch& match : search_file(matcher, entry, most - matches.size())) {
          match.path = walker_.shown(entry);
          matches.push_back(std::move(match));
        }
      }
      lock.lock();
      finished_[number] = std::move(matches);
      take_finished();
    }
  }

  std::vector<SearchMatch> search_file(LineMatcher& matcher, const TreeWalker::Entry& entry,
                                       std::size_t most) const {
    try {
      if (entry.type == DT_REG) {
        const RegularFile file =
            open_regular(entry.parent->get(), entry.name, O_RDONLY, entry.path);
        return matcher.search(file.fd.get(), most, call_);
      }
    } catch (const Error&) {
      call_.throw_if_cancelled();  // otherwise it is unreadable or gone, and has no matches
    }
    return {};
  }

  void take_finished() {
    constexpr std::size_t bytes_beside_text = 35;
    for (; !finished_.empty() && finished_.begin()->first == batches_done_; ++batches_done_) {
      for (SearchMatch& match : finished_.begin()->second) {
        if (page_.takes(bytes_beside_text + match.path.size() + match.text.size())) {
          result_.matches.push_back(std::move(match));
        }
      }
      finished_.erase(finished_.begin());
    }
  }

  const SearchFiles& request_;
  const Call& call_;
  std::mutex mutex_;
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
