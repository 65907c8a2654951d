#include "server/fleet/metrics.hpp"

#include <sys/resource.h>

#include <filesystem>
#include <fstream>
#include <sstream>

namespace envhost::server {
namespace {

std::int64_t own_status(std::string_view key) {
  std::ifstream status{"/proc/self/status"};
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(key)) {
      return std::stoll(line.substr(key.size()));
    }
  }
  return 0;
}

void add_process_gauges(std::vector<Metrics::Gauge>& gauges) {
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  const auto limit = static_cast<std::int64_t>(files.rlim_cur);
  std::error_code none_left;
  const auto count = std::distance(std::filesystem::directory_iterator{"/proc/self/fd", none_left},
                                   std::filesystem::directory_iterator{});
  gauges.insert(gauges.end(), {{"process_resident_memory_bytes", "Of the server alone.",
                                own_status("VmRSS:") * 1024},
                               {"process_open_fds", "Open descriptors.", none_left ? limit : count},
                               {"process_max_fds", "Their limit.", limit},
                               {"process_threads", "Threads.", own_status("Threads:")}});
}

void write_help_and_type(std::ostream& out, std::string_view name, const char* type,
                         std::string_view help) {
  out << "# HELP " << name << ' ' << help << "\n# TYPE " << name << ' ' << type << '\n';
}

// Escapes a label, since a pipeline's name can be any TOML key.
std::string label_value(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    if (letter == '\n' || letter == '"' || letter == '\\') {
      escaped += '\\';
    }
    escaped += letter == '\n' ? 'n' : letter;
  }
  return escaped;
}

void write_pools(std::ostream& out, const std::vector<Metrics::Pool>& pools) {
  using Pool = Metrics::Pool;
  const auto write = [&](std::string_view name, std::int64_t Pool::* stat, const char* help) {
    write_help_and_type(out, name, name.ends_with("_total") ? "counter" : "gauge", help);
    for (const Pool& pool : pools) {
      out << name << "{pipeline=\"" << label_value(pool.pipeline) << "\"} " << pool.*stat << '\n';
    }
  };
  write("envhost_warm_target", &Pool::target, "The pipeline's warm setting.");
  write("envhost_warm_ready", &Pool::ready, "Environments that wait to be handed out.");
  write("envhost_warm_starting", &Pool::starting, "Environments being started for the pool.");
  write("envhost_warm_hits_total", &Pool::hits, "Environments taken from the pool.");
  write("envhost_warm_misses_total", &Pool::misses, "Cold starts because none was ready.");
  write("envhost_warm_lost_total", &Pool::lost, "Environments that died while they waited.");
  write("envhost_warm_failures_total", &Pool::failures, "Starts for the pool that failed.");
}

}  // namespace

void Metrics::count_request(int status) {
  const std::scoped_lock lock{mutex_};
  ++requests_[status];
}

void Metrics::count_call(const host::CallOutcome& outcome) {
  const double seconds = std::chrono::duration<double>{outcome.duration}.count();
  const std::scoped_lock lock{mutex_};
  Calls& calls = calls_[std::string{outcome.operation}];
  ++calls.by_outcome[outcome.failure ? name_of(*outcome.failure) : "ok"];
  for (std::size_t index = 0; index < bucket_seconds.size(); ++index) {
    calls.buckets.at(index) += seconds <= bucket_seconds.at(index) ? 1 : 0;
  }
  ++calls.count;
  calls.seconds += seconds;
}

std::string Metrics::text(std::vector<Gauge> gauges, const std::vector<Pool>& pools) const {
  std::ostringstream out;
  out.precision(12);
  add_process_gauges(gauges);
  for (const Gauge& gauge : gauges) {
    write_help_and_type(out, gauge.name, "gauge", gauge.help);
    out << gauge.name << ' ' << gauge.value << '\n';
  }
  if (!pools.empty()) {
    write_pools(out, pools);
  }
  const std::scoped_lock lock{mutex_};
  write_help_and_type(out, "envhost_http_requests_total", "counter", "Requests answered.");
  for (const auto& [status, count] : requests_) {
    out << "envhost_http_requests_total{status=\"" << status << "\"} " << count << '\n';
  }
  write_help_and_type(out, "envhost_operations_total", "counter", "Calls that have ended.");
  for (const auto& [operation, calls] : calls_) {
    for (const auto& [outcome, count] : calls.by_outcome) {
      out << "envhost_operations_total{operation=" << std::quoted(operation)
          << ",outcome=" << std::quoted(outcome) << "} " << count << '\n';
    }
  }
  constexpr std::string_view histogram = "envhost_operation_duration_seconds";
  write_help_and_type(out, histogram, "histogram", "How long calls took.");
  for (const auto& [operation, calls] : calls_) {
    const auto series = [&, &name = operation](const char* suffix) -> std::ostream& {
      return out << histogram << suffix << "{operation=" << std::quoted(name);
    };
    for (std::size_t index = 0; index < bucket_seconds.size(); ++index) {
      series("_bucket") << ",le=\"" << bucket_seconds.at(index) << "\"} " << calls.buckets.at(index)
                        << '\n';
    }
    series("_bucket") << ",le=\"+Inf\"} " << calls.count << '\n';
    series("_sum") << "} " << calls.seconds << '\n';
    series("_count") << "} " << calls.count << '\n';
  }
  return out.str();
}

}  // namespace envhost::server
