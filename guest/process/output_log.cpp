#include "guest/process/output_log.hpp"

#include "guest/process/output_capture.hpp"

namespace envhost::guest {
namespace {

std::size_t first_kept(const OutputLog& log, std::int64_t offset, const char* name) {
  if (static_cast<std::size_t>(offset) > log.end()) {
    throw Error{Code::invalid_argument, std::string{name} + " is past the end of the output, at " +
                                            std::to_string(log.end())};
  }
  return std::max(static_cast<std::size_t>(offset), log.begin());
}

// Reads from `start`, and moves `offset` from where the caller wanted to start to where it ends.
std::string read_one(const OutputLog& log, std::size_t start, std::size_t size,
                     const LogReading& how, std::int64_t& offset, ProcessOutput::Result& result) {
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

}  // namespace

ProcessOutput::Result read_logs(const std::array<OutputLog, 2>& logs, const ProcessOutput& request,
                                const LogReading& how) {
  const std::size_t out_start = first_kept(logs[0], request.stdout_offset, "stdoutOffset");
  const std::size_t err_start = first_kept(logs[1], request.stderr_offset, "stderrOffset");
  const auto [for_out, for_err] =
      share_between(how.limit, logs[0].end() - out_start, logs[1].end() - err_start);
  ProcessOutput::Result result;
  result.stdout_offset = request.stdout_offset;
  result.stderr_offset = request.stderr_offset;
  result.out = read_one(logs[0], out_start, for_out, how, result.stdout_offset, result);
  result.err = read_one(logs[1], err_start, for_err, how, result.stderr_offset, result);
  return result;
}

}  // namespace envhost::guest
