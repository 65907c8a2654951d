#include "host/core/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <envhost/variable.hpp>

#include "host/core/batched_lines.hpp"
#include "host/core/printable.hpp"
#include "text/timestamp.hpp"

namespace envhost::host {
namespace {

struct Output {
  std::shared_ptr<spdlog::logger> logger;
  BatchedLines* lines = nullptr;  // of a structured log
};

// False if ENVHOST_LOG names no level.
bool set_level(spdlog::logger& logger, const char* usual) {
  const std::string wanted = variable("ENVHOST_LOG").value_or(usual);
  const bool known = spdlog::level::from_str(wanted) != spdlog::level::off || wanted == "off";
  logger.set_level(spdlog::level::from_str(known ? wanted : usual));
  return known;
}

// Never destroyed: that would wait for a reader who may have stopped reading.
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
