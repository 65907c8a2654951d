// A process's life and output, as the stream of Start and Connect.
#include <csignal>
#include <envhost/base64.hpp>
#include <envhost/operations/processes.hpp>
#include <envhost/streams.hpp>

#include "server/e2b_api/daemon.hpp"
#include "text/random_id.hpp"

namespace envhost::host::e2b {
namespace {

constexpr std::int64_t page_bytes = 512 * limits::kib;
// Enough for all that is kept of it. A child that it left behind may print for ever.
constexpr int most_pages_after_exit = 20;

std::string event(std::string_view kind, std::string_view fields) {
  return framed(std::string{R"({"event":{")"}.append(kind).append("\":").append(fields) + "}}");
}

std::string data_event(const Process& process, Channel channel, std::string_view bytes) {
  const char* stream = channel == Channel::data ? "stdout" : "stderr";
  return event("data", std::string{"{\""} + (process.has_terminal ? "pty" : stream) + "\":\"" +
                           base64::encode(bytes) + "\"}");
}

// In the words of Go's os package, which E2B's clients show.
json::object end_of(const Process& process, std::int64_t exit_code) {
  if (process.signalled_with != 0 && exit_code > 128 &&
      (exit_code - 128 == process.signalled_with || exit_code - 128 == SIGKILL)) {
    const char* status = exit_code - 128 == SIGKILL ? "signal: killed" : "signal: terminated";
    return {{"exitCode", -1}, {"status", status}, {"error", status}};
  }
  json::object end{{"exited", true}, {"status", "exit status " + std::to_string(exit_code)}};
  if (exit_code != 0) {
    end["exitCode"] = exit_code;
    end["error"] = json::value(end["status"]);
  }
  return end;
}

void raise_to(std::atomic<std::int64_t>& mark, std::int64_t offset) {
  for (std::int64_t old = mark; old < offset && !mark.compare_exchange_weak(old, offset);) {
  }
}

}  // namespace

void send_events_of(Visit& visit, Process& process, Deadline deadline) {
  http::Responder& responder = visit.exchange().responder();
  ProcessOutput request{{process.id}, process.sent[0], process.sent[1]};
  request.max_bytes = page_bytes;
  request.raw = true;
  plan_answers(visit.exchange(), R"({"event":{"keepalive":{}}})");
  responder.write(event("start", to_text(json::object{{"pid", process.pid}})));
  FunctionSink sink{[&](Channel channel, std::string_view bytes) {
    if (channel != Channel::event && !bytes.empty()) {
      responder.write(data_event(process, channel, bytes));
    }
  }};
  const Streams streams{.output = &sink, .reader = random_id()};
  for (int pages_after_exit = 0;;) {
    request.wait_ms = wait_ms_until(deadline);
    const ProcessOutput::Result page = visit.call(request, streams);
    raise_to(process.sent[0], request.stdout_offset = page.stdout_offset);
    raise_to(process.sent[1], request.stderr_offset = page.stderr_offset);
    if (page.dropped_bytes > 0) {
      sink.write(Channel::stderr_data,
                 "\n[envhost: " + std::to_string(page.dropped_bytes) +
                     " bytes of output were dropped before they were read]\n");
    }
    if (!page.running && (!page.has_more || ++pages_after_exit > most_pages_after_exit)) {
      if (page.timed_out.value_or(false)) {
        throw deadline_exceeded();
      }
      responder.write(event("end", to_text(end_of(process, page.exit_code.value_or(0)))));
      return;
    }
  }
}

}  // namespace envhost::host::e2b
