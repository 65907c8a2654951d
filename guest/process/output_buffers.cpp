#include "guest/process/output_buffers.hpp"

#include <envhost/base64.hpp>

#include "text/excerpt.hpp"

namespace envhost::guest {
namespace {

std::size_t first_kept(const OutputLog& log, std::int64_t offset, const char* name) {
  if (static_cast<std::size_t>(offset) > log.end()) {
    throw Error{Code::invalid_argument, std::string{name} + " is past the end of the output, at " +
                                            std::to_string(log.end())};
  }
  return std::max(static_cast<std::size_t>(offset), log.begin());
}

// Returns where the last `lines` lines after `from` start, or as many of them as fit in `size`.
std::size_t start_of_tail(const OutputLog& log, std::size_t from, std::size_t size,
                          std::int64_t lines) {
  // One more byte shows whether the first that fits starts a line.
  const std::size_t first = std::max(from, log.end() - std::min(log.end(), size + 1));
  const std::string bytes = log.read(first, log.end() - first);
  std::size_t start = bytes.size();
  for (; lines > 0; --lines) {
    const std::size_t line_break = start < 2 ? std::string::npos : bytes.rfind('\n', start - 2);
    if (line_break == std::string::npos) {
      if (bytes.size() <= size) {
        return first;
      }
      break;
    }
    start = line_break + 1;
  }
  const std::size_t in_line = utf8::without_partial_start(std::string_view{bytes}.substr(1)).size();
  return start < bytes.size() ? first + start : log.end() - in_line;
}

// Reads from `start`, and moves `offset` from where the caller wanted to start to where it ends.
std::string read_one(const OutputLog& log, std::size_t start, std::size_t size,
                     const LogReadOptions& how, std::int64_t& offset,
                     ProcessOutput::Result& result) {
  const std::string bytes = log.read(start, size);
  std::string_view text = bytes;
  const bool is_cut = start + size < log.end();
  if (how.whole_characters && start > static_cast<std::size_t>(offset)) {
    text = utf8::without_partial_start(text);
    start += bytes.size() - text.size();
  }
  if (how.whole_characters && (is_cut || how.more_may_come)) {
    text = utf8::without_partial_end(text);
  }
  result.has_more = result.has_more || is_cut;
  result.dropped_bytes += static_cast<std::int64_t>(start) - offset;
  offset = static_cast<std::int64_t>(start + text.size());
  return std::string{text};
}

// The rest of the ring is for what is drained from the pipes when the process ends.
constexpr std::size_t most_unread = OutputLog::capacity - (1536 * limits::kib);
constexpr std::chrono::seconds max_wait_for_furthest{10};
constexpr std::chrono::seconds max_wait_for_others{3};
constexpr std::size_t most_named = 256;

std::array<std::size_t, 2> offsets_in(const auto& message) {
  return {static_cast<std::size_t>(message.stdout_offset),
          static_cast<std::size_t>(message.stderr_offset)};
}

}  // namespace

void OutputCapture::write(Channel channel, std::string_view bytes) {
  if (live_ != nullptr) {
    live_->write(channel, bytes);
  }
  Stream& stream = channel == Channel::data ? out_ : err_;
  stream.total += bytes.size();
  const std::size_t half = (limit_ + 1) / 2;
  const std::size_t for_head = std::min(bytes.size(), half - stream.head.size());
  stream.head += bytes.substr(0, for_head);
  bytes.remove_prefix(for_head);
  if (bytes.size() >= half) {
    stream.tail = bytes.substr(bytes.size() - half);
    return;
  }
  if (stream.tail.size() >= 2 * half) {
    stream.tail.erase(0, stream.tail.size() - half);
  }
  stream.tail += bytes;
}

std::string OutputCapture::Stream::excerpt(std::size_t size, Encoding encoding) const {
  std::string kept = head + tail;
  if (size == total || size == 0) {
    kept.resize(size);
    return kept;
  }
  return encoding == Encoding::base64
             ? kept.substr(0, size - (size / 2)) + kept.substr(kept.size() - (size / 2))
             : without_middle(kept, size, total);
}

void OutputCapture::fill(ExecuteCommand::Result& result, Encoding encoding) const {
  const auto [for_out, for_err] = share_between(limit_, out_.total, err_.total);
  result.out = out_.excerpt(for_out, encoding);
  result.err = err_.excerpt(for_err, encoding);
  result.out_bytes = static_cast<std::int64_t>(out_.total);
  result.err_bytes = static_cast<std::int64_t>(err_.total);
  result.truncated = out_.total + err_.total > limit_;
  for (std::string* text : {&result.out, &result.err}) {
    if (encoding == Encoding::base64) {
      *text = base64::encode(*text);
    } else if (utf8::repair(*text)) {
      result.lossy = true;
    }
  }
}

ProcessOutput::Result read_logs(const std::array<OutputLog, 2>& logs, const ProcessOutput& request,
                                const LogReadOptions& how) {
  std::size_t out_start = first_kept(logs[0], request.stdout_offset, "stdoutOffset");
  std::size_t err_start = first_kept(logs[1], request.stderr_offset, "stderrOffset");
  const auto shares = [&] {
    return share_between(how.limit, logs[0].end() - out_start, logs[1].end() - err_start);
  };
  ProcessOutput::Result result;
  result.stdout_offset = request.stdout_offset;
  result.stderr_offset = request.stderr_offset;
  if (request.tail) {
    const auto [most_out, most_err] = shares();
    out_start = start_of_tail(logs[0], out_start, most_out, *request.tail);
    err_start = start_of_tail(logs[1], err_start, most_err, *request.tail);
    // What was skipped on request is not dropped.
    result.stdout_offset = static_cast<std::int64_t>(out_start);
    result.stderr_offset = static_cast<std::int64_t>(err_start);
  }
  const auto [for_out, for_err] = shares();
  result.out = read_one(logs[0], out_start, for_out, how, result.stdout_offset, result);
  result.err = read_one(logs[1], err_start, for_err, how, result.stderr_offset, result);
  return result;
}

Clock::time_point Backpressure::Cursor::hold(std::size_t stream, const OutputLog& log,
                                             Clock::duration max_wait) const {
  if (offsets.at(stream) + most_unread > log.end()) {
    return {};
  }
  return (reads_under_way > 0 ? Clock::now() : last_read) + max_wait;
}

Deadline Backpressure::hold(std::size_t stream, const OutputLog& log) const {
  Clock::time_point until =
      furthest_.hold(stream, log, is_patient_ ? std::chrono::years{1} : max_wait_for_furthest);
  for (const auto& [name, cursor] : named_) {
    until = std::max(until, cursor.hold(stream, log, max_wait_for_others));
  }
  return until > Clock::now() ? Deadline{until} : Deadline{};
}

Backpressure::Cursor* Backpressure::cursor_of(const std::string& name) {
  std::erase_if(named_, [now = Clock::now()](const auto& entry) {
    return entry.second.reads_under_way == 0 && entry.second.last_read + max_wait_for_others < now;
  });
  return named_.size() < most_named || named_.contains(name) ? &named_[name] : nullptr;
}

Backpressure::Reader::Reader(std::shared_ptr<Backpressure> backpressure,
                             const std::optional<std::string>& name, const ProcessOutput& request)
    : backpressure_{std::move(backpressure)} {
  if (!backpressure_) {
    return;
  }
  if (Cursor* const own = name ? backpressure_->cursor_of(*name) : nullptr) {
    cursor_ = own;
  }
  cursor_->offsets = offsets_in(request);
  ++cursor_->reads_under_way;
  ++backpressure_->furthest_.reads_under_way;
}

Backpressure::Reader::~Reader() {
  if (backpressure_) {
    for (Cursor* cursor : {cursor_, &backpressure_->furthest_}) {
      --cursor->reads_under_way;
      cursor->last_read = Clock::now();
    }
  }
}

void Backpressure::Reader::advance(const ProcessOutput::Result& result) {
  if (backpressure_) {
    const Offsets given = cursor_->offsets = offsets_in(result);
    Offsets& furthest = backpressure_->furthest_.offsets;
    furthest = {std::max(furthest[0], given[0]), std::max(furthest[1], given[1])};
    backpressure_->advanced_.raise();
  }
}

}  // namespace envhost::guest
