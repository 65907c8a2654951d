// Makes read_file of a PDF return its text, over any backend. A cheap guess picks the reads that
// may be of PDFs, so that other reads cost next to nothing. The file's magic then decides.

#include <boost/algorithm/string/predicate.hpp>
#include <deque>
#include <envhost/operations/files.hpp>
#include <envhost/plugin.hpp>
#include <envhost/streams.hpp>
#include <memory>
#include <mutex>

#include "extraction.hpp"
#include "text/pager.hpp"

namespace envhost::pdf {
namespace {

constexpr std::string_view magic = "%PDF-";
// PDF readers look this far for the magic, since a mail gateway may have put text before it.
constexpr std::size_t header_bytes = 1024;

bool has_pdf_name(std::string_view path) { return boost::algorithm::iends_with(path, ".pdf"); }

// In a file not named *.pdf the magic must come first, so that text which mentions it stays text.
bool is_pdf(std::string_view path, std::string_view header) {
  return has_pdf_name(path) ? header.find(magic) != std::string_view::npos
                            : header.starts_with(magic);
}

// Looks at the two ends of an ordinary read's JSON without parsing it. A quotation mark inside a
// string is escaped, so neither a path nor content can pass for a key.
bool hints_at_pdf(const ReadFile& request, std::string_view result) {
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

// A semaphore whose wait can be cancelled.
class Semaphore {
 public:
  explicit Semaphore(std::int64_t count) : count_{static_cast<unsigned>(count)} {}

  class Permit {
   public:
    Permit(Semaphore& semaphore, const Call& call, Deadline deadline)
        : free_{semaphore.shared_fd()} {
      for (eventfd_t taken = 0; ::eventfd_read(free_->get(), &taken) != 0;) {
        std::array fds{pollfd{free_->get(), POLLIN, 0}, pollfd{call.cancel_fd, POLLIN, 0}};
        if (!poll_until(fds, deadline)) {
          throw Error{Code::busy,
                      "other PDFs are being read; try again, or raise [pdf] concurrency"};
        }
        call.throw_if_cancelled();
      }
    }
    Permit(const Permit&) = delete;
    Permit& operator=(const Permit&) = delete;
    ~Permit() { ::eventfd_write(free_->get(), 1); }

   private:
    std::shared_ptr<Fd> free_;
  };

 private:
  // The eventfd exists only while a permit is held or awaited, so an idle environment holds none.
  std::shared_ptr<Fd> shared_fd() {
    const std::lock_guard lock{mutex_};
    std::shared_ptr<Fd> shared = fd_.lock();
    if (!shared) {
      shared = std::make_shared<Fd>(Fd::checked(
          ::eventfd(count_, EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE), "cannot make an eventfd"));
      fd_ = shared;
    }
    return shared;
  }

  unsigned count_;
  std::mutex mutex_;
  std::weak_ptr<Fd> fd_;
};

void put_page(const Text& text, const ReadFile& request, const Call& call,
              ReadFile::Result& result) {
  Pager pager{request, request.page_bytes(call.known_context())};
  text.file.scan(request.byte_offset, [&](std::string_view bytes) {
    result.content += pager.feed(bytes);
    return !pager.has_more();
  });
  pager.finish_text(result);
  result.extracted_text_length = text.characters;
}

class Pdf final : public Middleware {
 public:
  using Settings = pdf::Settings;
  using Middleware::Middleware;

  Result call(Call& call) override {
    if (call.operation != ReadFile::about.name) {
      return next(call);
    }
    const auto request = from_object<ReadFile>(call.arguments.object());
    if (request.raw || request.encoding != Encoding::text) {
      return next(call);
    }
    if (has_pdf_name(request.path) || known_.contains(request.path)) {
      std::optional<Result> text = read_pdf(request, call);
      return text ? std::move(*text) : next(call);
    }
    Result ordinary = next(call);
    if (hints_at_pdf(request, ordinary.text())) {
      return read_pdf(request, call).value_or(std::move(ordinary));
    }
    return ordinary;
  }

 private:
  void amend(Description& inherited) const override {
    if (inherited.name == ReadFile::about.name) {
      inherited.summary += " A PDF comes back as its text.";
    }
  }

  // Empty if the file is no PDF after all.
  std::optional<Result> read_pdf(const ReadFile& request, const Call& call) {
    // Acquire before the fetch, so that the limit also bounds the documents in memory.
    const Semaphore::Permit permit{conversions_, call, after_ms(settings_.timeout_ms)};
    const MemoryFile document;
    const std::optional<ReadFile::Result> file = fetch(request.path, call, document);
    known_.note(request.path, file.has_value());
    if (!file) {
      return std::nullopt;
    }
    if (file->has_more) {
      throw Error{Code::too_large, "the PDF " + in_quotes(file->path) + " is larger than " +
                                       std::to_string(settings_.max_file_size) +
                                       " bytes; split it, or raise [pdf] max_file_size"};
    }
    ReadFile::Result result;
    result.path = file->path;
    result.size = file->size;
    put_page(extract_text(document, file->path, settings_, call), request, call, result);
    return to_object(result);
  }

  // Copies the file into `document`. Stops early, and returns nothing, if the header is no PDF's.
  [[nodiscard]] std::optional<ReadFile::Result> fetch(const std::string& path, const Call& call,
                                                      const MemoryFile& document) const {
    std::string header;
    const auto is_other = [&] { return header.size() == header_bytes && !is_pdf(path, header); };
    FunctionSink sink{[&](Channel channel, std::string_view bytes) {
      if (channel == Channel::data) {
        header += bytes.substr(0, header_bytes - header.size());
        if (is_other()) {
          throw Error{Code::cancelled, "not a PDF"};
        }
        document.append(bytes);
      }
    }};
    ReadFile whole;
    whole.path = path;
    whole.raw = true;
    whole.max_bytes = settings_.max_file_size;
    Call nested = call.nested(whole);
    nested.output = &sink;
    nested.changes_workspace = false;
    try {
      const auto file = from_object<ReadFile::Result>(next(nested).object());
      return is_pdf(path, header) ? std::optional{file} : std::nullopt;
    } catch (const Error&) {
      if (!is_other()) {
        throw;
      }
      return std::nullopt;
    }
  }

  Settings settings_ = from_object<Settings>(setup().settings);
  Semaphore conversions_{settings_.concurrency};
  KnownPaths known_;
};

}  // namespace
}  // namespace envhost::pdf

ENVHOST_PLUGIN(envhost::pdf::Pdf, "pdf", ENVHOST_VERSION,
               "Makes read_file of a PDF return its text.")
