// find_files and search_files.
#include <dirent.h>
#include <re2/re2.h>

#include <atomic>
#include <condition_variable>
#include <cstring>
#include <envhost/operations/search.hpp>
#include <filesystem>
#include <functional>
#include <memory>

#include "guest/files/paginator.hpp"
#include "guest/files/regular_file.hpp"
#include "guest/files/tree_walker.hpp"
#include "guest/operations.hpp"
#include "guest/search/ignore_rules.hpp"
#include "threads/fan_out.hpp"

namespace envhost::guest {
namespace {

// Lists the files and links of a tree that a search looks at, in name order.
class SourceWalker {
 public:
  // The request's own path is searched even if it is ignored, and may name a single file.
  SourceWalker(const SearchScope& request, const std::optional<std::string>& glob,
               const Scope& scope)
      : scope_{scope}, obeys_rules_{!request.include_ignored} {
    Location top = scope.workspace().find(request.path);
    top_path_ = top.path;
    if (glob) {
      // Language models often give an absolute path as the glob.
      const std::string prefix = join_path(top_path_, "");
      glob_.emplace(glob->starts_with(prefix) ? glob->substr(prefix.size() - 1) : *glob);
    }
    if (Fd folder = open_directory(top.parent.get(), top.name)) {
      load_rules_above();
      rules_[0] = rules_in(rules_[0], folder.get(), top_from_workspace_);
      tree_.emplace(std::move(folder));
    } else if (errno == ENOTDIR) {
      top_path_ = std::filesystem::path{top_path_}.parent_path();
      only_file_ = {
          {top.name, DT_REG}, std::make_shared<const Fd>(std::move(top.parent)), top.name};
    } else {
      throw system_failure("cannot search " + in_quotes(request.path));
    }
  }

  std::optional<TreeWalker::Entry> next() {
    if (!tree_) {
      const bool wanted = only_file_ && (!glob_ || glob_->matches(only_file_->path));
      return wanted ? std::exchange(only_file_, std::nullopt) : std::nullopt;
    }
    while (std::optional<TreeWalker::Entry> entry = tree_->next()) {
      const bool is_folder = entry->type == DT_DIR;
      if (entry->name == ".git" || (!is_folder && glob_ && !glob_->matches(entry->path))) {
        continue;
      }
      const std::string path = join_path(top_from_workspace_, entry->path);
      rules_.resize(entry->depth + 1);
      if (rules_.back().ignores(path, is_folder) || scope_.workspace().hides(top_path_, *entry)) {
        continue;
      }
      if (!is_folder) {
        return entry;
      }
      scope_.call.throw_if_cancelled();
      if (const Fd* folder = tree_->enter(*entry)) {
        rules_.push_back(rules_in(rules_.back(), folder->get(), path));
      }
    }
    return {};
  }

  [[nodiscard]] std::string shown(const TreeWalker::Entry& entry) const {
    return scope_.workspace().shown(join_path(top_path_, entry.path));
  }

 private:
  void load_rules_above() {
    const std::string prefix = join_path(scope_.workspace().path(), "");
    const bool is_inside = obeys_rules_ && join_path(top_path_, "").starts_with(prefix);
    rules_.push_back(is_inside ? scope_.session.outer_ignores : IgnoreRules{});
    if (!obeys_rules_ || !top_path_.starts_with(prefix)) {
      return;
    }
    Fd folder = scope_.workspace().find_directory(prefix).fd;
    for (const auto& name : std::filesystem::path{top_path_.substr(prefix.size())}) {
      rules_[0] = rules_in(rules_[0], folder.get(), top_from_workspace_);
      folder = open_directory(folder.get(), name);
      top_from_workspace_ = join_path(top_from_workspace_, name.native());
    }
  }

  [[nodiscard]] IgnoreRules rules_in(const IgnoreRules& outer, int folder,
                                     const std::string& path) const {
    if (!obeys_rules_) {
      return outer;
    }
    // A repository ignores the rules above it, and adds its own .git/info/exclude.
    if (stat_at(folder, ".git")) {
      return IgnoreRules{}.with_excludes_of(folder, path).within(folder, path);
    }
    return outer.within(folder, path);
  }

  const Scope& scope_;
  bool obeys_rules_;
  std::optional<paths::GlobSet> glob_;
  std::string top_path_;
  std::string top_from_workspace_;
  std::optional<TreeWalker> tree_;
  std::optional<TreeWalker::Entry> only_file_;
  std::vector<IgnoreRules> rules_;  // by depth
};

constexpr auto none = std::string_view::npos;
constexpr std::size_t longest_pattern = 16 * limits::kib;
constexpr std::size_t first_buffer = 256 * limits::kib;
constexpr std::size_t longest_line = 16 * limits::mib;  // a longer one is searched in pieces
constexpr std::size_t longest_shown = SearchMatch::longest_text;

std::string excerpt(std::string_view line, std::size_t match) {
  if (line.ends_with('\r')) {
    line.remove_suffix(1);
  }
  if (line.size() <= longest_shown) {
    return std::string{line};
  }
  const std::size_t start = match > longest_shown / 4 ? match - (longest_shown / 4) : 0;
  const std::string_view part =
      utf8::without_partial_end(utf8::without_partial_start(line.substr(start, longest_shown)));
  return (start > 0 ? "..." : "") + std::string{part} +
         (start + longest_shown < line.size() ? "..." : "");
}

// Lets $ match before a CRLF too. A $ in a character class, or in a pattern with \Q, is left alone.
std::string with_crlf_ends(std::string_view pattern) {
  if (pattern.find("\\Q") != none) {
    return std::string{pattern};
  }
  std::string changed;
  std::size_t class_start = none;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    const char c = pattern[at];
    std::size_t size = c == '\\' ? 2 : 1;
    if (c == '[' && class_start == none) {
      class_start = at + (pattern.substr(at + 1).starts_with('^') ? 2 : 1);
    } else if (pattern.substr(at).starts_with("[:") && pattern.find(":]", at) != none) {
      size = pattern.find(":]", at) + 2 - at;
    } else if (c == ']' && at > class_start) {
      class_start = none;
    }
    changed += c == '$' && class_start == none ? "(?:\\r?$)" : pattern.substr(at, size);
    at += size - 1;
  }
  return changed;
}

// Finds the lines of a file that match a pattern. Each thread needs its own matcher, because
// threads that share an RE2 object wait for each other.
class LineMatcher {
 public:
  explicit LineMatcher(const SearchFiles& request) : literal_{request.pattern} {
    if (literal_.empty() || literal_.size() > longest_pattern || literal_.find('\n') != none) {
      throw Error{
          Code::invalid_argument,
          "the pattern must have 1 to 16384 bytes and no line break: lines are searched one "
          "at a time"};
    }
    if (!request.regex && !request.ignore_case) {
      return;
    }
    RE2::Options options;
    options.set_log_errors(false);
    options.set_never_nl(true);
    options.set_never_capture(true);
    options.set_case_sensitive(!request.ignore_case);
    const std::string pattern = request.regex ? with_crlf_ends(literal_) : RE2::QuoteMeta(literal_);
    expression_ = std::make_unique<RE2>("(?m)" + pattern, options);
    if (!expression_->ok()) {
      throw Error{Code::invalid_argument,
                  "the pattern is not a regular expression in RE2 syntax, which has no lookaround "
                  "or backreferences: " +
                      RE2{literal_, options}.error()};
    }
  }

  // Gives `take` each match, without its path, until `take` returns false. A binary file has no
  // matches.
  void search(int file, const Call& call, const std::function<bool(SearchMatch)>& take) {
    buffer_.resize(std::max(buffer_.size(), first_buffer));
    std::int64_t line = 1;
    std::size_t held = 0;
    for (bool ended = false; !ended;) {
      const std::span space = std::span{buffer_}.subspan(held);
      const std::size_t count = read_some(file, space);
      if (std::memchr(space.data(), 0, count) != nullptr) {
        break;
      }
      held += count;
      ended = count < space.size();
      std::string_view text{buffer_.data(), held};
      if (const std::size_t last_break = ended ? none : text.rfind('\n'); last_break != none) {
        text = text.substr(0, last_break + 1);
      } else if (!ended && buffer_.size() < longest_line) {
        buffer_.resize(2 * buffer_.size());
        continue;
      }
      std::size_t counted = 0;
      for (std::size_t from = 0, at = 0; from < text.size() && (at = find(text, from)) != none;) {
        const std::size_t start = at == 0 ? 0 : text.rfind('\n', at - 1) + 1;
        const std::size_t end = std::min(text.find('\n', at), text.size());
        if (start == text.size()) {
          break;  // an empty match after the last line break is on no line
        }
        line += std::count(text.begin() + counted, text.begin() + start, '\n');
        counted = start;
        if (!take({.line = line, .text = excerpt(text.substr(start, end - start), at - start)})) {
          return;
        }
        from = end + 1;
      }
      if (!ended) {
        line += std::count(text.begin() + counted, text.end(), '\n');
        held -= text.size();
        std::memmove(buffer_.data(), buffer_.data() + text.size(), held);
        call.throw_if_cancelled();
      }
    }
  }

 private:
  [[nodiscard]] std::size_t find(std::string_view text, std::size_t from) const {
    if (!expression_) {
      const void* found =
          ::memmem(text.data() + from, text.size() - from, literal_.data(), literal_.size());
      return found == nullptr ? none : static_cast<const char*>(found) - text.data();
    }
    re2::StringPiece match;
    const bool found = expression_->Match({text.data(), text.size()}, from, text.size(),
                                          RE2::UNANCHORED, &match, 1);
    return found ? match.data() - text.data() : none;
  }

  std::string literal_;
  std::unique_ptr<re2::RE2> expression_;
  std::string buffer_;
};

// Threads take batches of files in name order, and their matches are put back into that order.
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
        batch_done_.notify_all();
        throw;
      }
    });
    result_.has_more = page_.has_more();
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
  std::atomic<std::size_t> held_bytes_ = 0;
  std::mutex mutex_;
  std::condition_variable batch_done_;
  bool has_failed_ = false;
  SourceWalker walker_;
  Paginator page_;
  std::size_t batches_taken_ = 0;
  std::size_t batches_done_ = 0;
  std::map<std::size_t, std::vector<SearchMatch>> finished_;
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
