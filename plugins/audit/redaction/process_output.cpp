// Redacts a page of a process's output by reading a little around it. Nothing is remembered
// between calls, so any number of readers may come with any offsets, which count the real bytes.
#include <envhost/base64.hpp>
#include <envhost/operations/processes.hpp>
#include <envhost/streams.hpp>

#include "redaction/output.hpp"

namespace envhost::audit {
namespace {

using Offsets = std::array<std::int64_t, 2>;  // of stdout and stderr

constexpr std::int64_t fewest_page_bytes = 8;

// Bytes of one stream: a page, after as much context as it needs.
struct Window {
  std::string bytes;
  std::int64_t end = 0;  // the offset after them
  std::size_t context = 0;
  bool follows_gap = false;  // what came before them is no longer kept

  [[nodiscard]] std::size_t page_size() const { return bytes.size() - context; }
  [[nodiscard]] std::int64_t offset_of(std::size_t index) const {
    return end - static_cast<std::int64_t>(bytes.size() - index);
  }
};

struct Reading {
  ProcessOutput::Result result;
  std::array<Window, 2> windows;

  [[nodiscard]] Offsets ends() const { return {windows[0].end, windows[1].end}; }
};

class PageReader {
 public:
  PageReader(const Call& call, const Secrets& secrets, const Forward& forward)
      : call_{call}, secrets_{secrets}, forward_{forward} {}

  [[nodiscard]] ProcessOutput::Result read() const {
    const Clock::time_point deadline = Clock::now() + std::chrono::milliseconds{request_.wait_ms};
    const Offsets asked{request_.stdout_offset, request_.stderr_offset};
    for (std::int64_t wait_ms = request_.wait_ms;; wait_ms = 0) {
      Reading reading = fetch(asked, limit_ + margin_, wait_ms);
      add_context(reading);
      ProcessOutput::Result page = page_of(reading);
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
      const bool is_all_held =
          Offsets{page.stdout_offset, page.stderr_offset} == asked && reading.ends() != asked;
      if (!is_all_held || !page.running || left.count() <= 0) {
        return page;
      }
      // From the caller's offsets the held bytes are news, and the wait would end at once.
      std::ignore = fetch(reading.ends(), fewest_page_bytes, left.count());
    }
  }

 private:
  [[nodiscard]] Reading fetch(Offsets from, std::int64_t size, std::int64_t wait_ms) const {
    ProcessOutput request{{request_.process_id}, from[0], from[1], wait_ms, size};
    request.raw = true;
    Reading reading;
    FunctionSink sink{[&](Channel channel, std::string_view bytes) {
      if (channel != Channel::event) {
        reading.windows.at(channel == Channel::data ? 0 : 1).bytes += bytes;
      }
    }};
    Call nested = call_.nested(request);
    nested.output = &sink;
    reading.result = from_object<ProcessOutput::Result>(forward_(nested).object());
    reading.windows[0].end = reading.result.stdout_offset;
    reading.windows[1].end = reading.result.stderr_offset;
    for (std::size_t stream = 0; stream < from.size(); ++stream) {
      Window& window = reading.windows.at(stream);
      window.follows_gap = window.offset_of(0) > from.at(stream);
    }
    return reading;
  }

  // Costs a call only if a page starts like the inside of a secret.
  void add_context(Reading& reading) const {
    Offsets from = reading.ends();
    for (std::size_t stream = 0; stream < from.size(); ++stream) {
      const Window& window = reading.windows.at(stream);
      if (!window.follows_gap && window.offset_of(0) > 0 && secrets_.open_start(window.bytes) > 0) {
        from.at(stream) = std::max<std::int64_t>(0, window.offset_of(0) - longest_);
      }
    }
    if (from == reading.ends()) {
      return;
    }
    const Reading earlier = fetch(from, margin_, 0);
    for (std::size_t stream = 0; stream < from.size(); ++stream) {
      Window& window = reading.windows.at(stream);
      const Window& before = earlier.windows.at(stream);
      if (from.at(stream) != window.end) {
        window.context = static_cast<std::size_t>(std::clamp<std::int64_t>(
            window.offset_of(0) - before.offset_of(0), 0, std::ssize(before.bytes)));
        window.bytes.insert(0, before.bytes, 0, window.context);
        window.follows_gap = before.follows_gap;
      }
    }
  }

  // As in the guest, each stream gets half of the limit, and whatever the other does not need.
  [[nodiscard]] ProcessOutput::Result page_of(const Reading& reading) const {
    const auto& [out, err] = reading.windows;
    const auto limit = static_cast<std::size_t>(limit_);
    const std::size_t for_out =
        std::min(out.page_size(), limit - std::min(err.page_size(), limit / 2));
    const bool may_go_on = reading.result.running || reading.result.has_more;
    ProcessOutput::Result page = reading.result;
    page.stdout_offset = take(out, for_out, may_go_on, page.out, page);
    page.stderr_offset = take(err, limit - for_out, may_go_on, page.err, page);
    return page;
  }

  // Puts up to `size` of the window's bytes in `out`, and returns the offset to go on from.
  std::int64_t take(const Window& window, std::size_t size, bool may_go_on, std::string& out,
                    ProcessOutput::Result& page) const {
    const std::string_view bytes = window.bytes;
    const auto whole_before = [&](std::size_t end) {
      return as_text_ ? utf8::without_partial_end(bytes.substr(0, end)).size() : end;
    };
    const std::size_t settled =
        may_go_on ? whole_before(bytes.size() - secrets_.open_end(bytes)) : bytes.size();
    std::size_t at = window.context;
    const std::size_t to = at + size < settled ? whole_before(at + size) : settled;
    if (const std::size_t doubtful = window.follows_gap ? secrets_.open_start(bytes) : 0;
        doubtful > at) {
      out = Secrets::mark;
      at = doubtful;
    } else if (window.follows_gap && as_text_ && at == 0) {
      at = bytes.size() - utf8::without_partial_start(bytes).size();
      page.dropped_bytes += static_cast<std::int64_t>(at);
    }
    if (at < to) {
      at = secrets_.copy(bytes, {at, to, !out.empty()}, out);
    }
    page.has_more = page.has_more || at < settled;
    return window.offset_of(at);
  }

  const Call& call_;
  const Secrets& secrets_;
  const Forward& forward_;
  ProcessOutput request_ = from_object<ProcessOutput>(call_.arguments.object());
  bool as_text_ = !request_.raw && request_.encoding == Encoding::text;
  std::int64_t longest_ = static_cast<std::int64_t>(secrets_.longest());
  // In each stream, room for a secret and a character: so even the smallest page gets ahead.
  std::int64_t margin_ = 2 * (longest_ + 4);
  std::int64_t limit_ =
      std::clamp(request_.max_bytes.value_or(
                     call_.known_context().output_limit.value_or(limits::default_output_bytes)),
                 fewest_page_bytes, limits::read_bytes - margin_);
};

}  // namespace

Result process_output(const Call& call, const Secrets& secrets, const Forward& forward) {
  const auto request = from_object<ProcessOutput>(call.arguments.object());
  if (request.raw && call.output == nullptr) {
    throw Error{Code::invalid_argument, "raw needs a caller that takes a byte stream"};
  }
  ProcessOutput::Result page = PageReader{call, secrets, forward}.read();
  for (const auto& [channel, bytes] :
       {std::pair{Channel::data, &page.out}, std::pair{Channel::stderr_data, &page.err}}) {
    if (bytes->empty()) {
      continue;
    }
    if (request.raw) {
      call.output->write(channel, std::exchange(*bytes, {}));
    } else if (request.encoding == Encoding::base64) {
      *bytes = base64::encode(*bytes);
    } else if (utf8::repair(*bytes)) {
      page.lossy = true;
    }
  }
  return to_object(page);
}

}  // namespace envhost::audit
