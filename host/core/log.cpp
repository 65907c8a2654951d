#include "core/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "core/folders.hpp"
#include "core/printable.hpp"

namespace envhost::host {
namespace {

spdlog::logger make_logger() {
  spdlog::logger logger{"envhost", std::make_shared<spdlog::sinks::stderr_sink_mt>()};
  logger.set_pattern("%n: %l: %v");
  const std::string wanted = variable("ENVHOST_LOG").value_or("warning");
  const spdlog::level::level_enum level = spdlog::level::from_str(wanted);
  if (level == spdlog::level::off && wanted != "off") {
    logger.set_level(spdlog::level::warn);
    logger.log(spdlog::level::warn,
               spdlog::string_view_t{"ENVHOST_LOG must be debug, info, warning, error or off"});
  } else {
    logger.set_level(level);
  }
  return logger;
}

}  // namespace

void log(LogLevel level, std::string_view message) {
  static spdlog::logger logger = make_logger();
  constexpr std::array levels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                              spdlog::level::err};
  const auto severity = levels.at(static_cast<std::size_t>(level));
  if (logger.should_log(severity)) {
    logger.log(severity, spdlog::string_view_t{printable(message)});
  }
}

}  // namespace envhost::host
