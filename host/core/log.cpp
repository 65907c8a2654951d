#include "host/core/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <condition_variable>
#include <envhost/fd.hpp>
#include <envhost/variable.hpp>
#include <thread>

#include "host/core/printable.hpp"
#include "text/timestamp.hpp"

namespace envhost::host {
namespace {

// Writes lines in batches from a thread of its own. A caller never waits for the reader, and a busy
// server does not wake the thread for each line.
// Thread-safe. It is never destroyed, since its thread may be blocked on the reader forever.
class BatchedLines {
 public:
  explicit BatchedLines(int fd) {
    std::thread{[this, fd] { run(fd); }}.detach();
  }
  ~BatchedLines() = delete;

  void add(std::string_view line) {
    const std::scoped_lock lock{mutex_};
    if (waiting_.size() + line.size() < most_bytes) {
      waiting_.append(line) += '\n';
      if (std::exchange(is_idle_, false)) {
        changed_.notify_all();
      }
    }
  }

  void flush(Clock::duration timeout) {
    std::unique_lock lock{mutex_};
    is_flushing_ = true;
    changed_.notify_all();
    changed_.wait_for(lock, timeout, [this] { return is_idle_; });
  }

 private:
  static constexpr std::size_t most_bytes = 1 << 20;

  [[noreturn]] void run(int fd) {
    for (std::unique_lock lock{mutex_};;) {
      changed_.wait(lock, [this] { return !is_idle_; });
      const std::string lines = std::exchange(waiting_, {});
      lock.unlock();
      try {
        write_all(fd, lines);
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): there is nobody to tell
      }
      lock.lock();
      changed_.wait_for(lock, std::chrono::milliseconds{50}, [this] { return is_flushing_; });
      is_idle_ = waiting_.empty();
      changed_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::string waiting_;
  bool is_idle_ = true;
  bool is_flushing_ = false;
};

struct Output {
  std::shared_ptr<spdlog::logger> logger;
  BatchedLines* lines = nullptr;  // null unless the log is structured
};

// False if ENVHOST_LOG names no level.
bool set_level(spdlog::logger& logger, const char* usual) {
  const std::string wanted = variable("ENVHOST_LOG").value_or(usual);
  const bool known = spdlog::level::from_str(wanted) != spdlog::level::off || wanted == "off";
  logger.set_level(spdlog::level::from_str(known ? wanted : usual));
  return known;
}

// Never destroyed, since destruction could block on a reader that has stopped reading.
Output& output() {
  static Output* const only = [] {
    const auto logger = std::make_shared<spdlog::logger>(
        "envhost", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    logger->set_pattern("%n: %l: %v");
    if (!set_level(*logger, "warning")) {
      logger->log(spdlog::level::warn,
                  spdlog::string_view_t{"ENVHOST_LOG must be debug, info, warning, error or off"});
    }
    return new Output{logger, nullptr};
  }();
  return *only;
}

spdlog::level::level_enum severity_of(LogLevel level) {
  constexpr std::array levels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                              spdlog::level::err};
  return levels.at(static_cast<std::size_t>(level));
}

std::string json_line(LogLevel level, std::string_view message, const json::object& fields) {
  constexpr std::array names{"debug", "info", "warning", "error"};
  json::object line{{"time", timestamp(wall_time())},
                    {"level", names.at(static_cast<std::size_t>(level))},
                    {"message", message}};
  line.insert(fields.begin(), fields.end());
  return to_text(line);
}

}  // namespace

bool is_logged(LogLevel level) { return output().logger->should_log(severity_of(level)); }

void log(LogLevel level, std::string_view message, const json::object& fields) {
  if (!is_logged(level)) {
    return;
  }
  if (output().lines != nullptr) {
    output().lines->add(json_line(level, message, fields));
  } else {
    output().logger->log(severity_of(level), spdlog::string_view_t{printable(message)});
  }
}

StructuredLog::StructuredLog() {
  output().lines = new BatchedLines{STDERR_FILENO};
  set_level(*output().logger, "info");
}

StructuredLog::~StructuredLog() { output().lines->flush(std::chrono::seconds{1}); }

}  // namespace envhost::host
