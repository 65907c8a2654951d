#include <envhost/base64.hpp>

#include "guest/machine.hpp"
#include "guest/operations.hpp"
#include "guest/process/descendants.hpp"

namespace envhost::guest {
namespace {

std::shared_ptr<BackgroundProcess> find(const ProcessArgument& request, const Scope& scope) {
  return scope.session.machine.processes.find(request.process_id);
}

}  // namespace

StartProcess::Result answer(const StartProcess& request, Scope& scope) {
  const ProcessSummary process = scope.session.machine.processes.start(request, scope);
  return {.process_id = process.process_id, .pid = process.pid};
}

ProcessStatus::Result answer(const ProcessStatus& request, Scope& scope) {
  return find(request, scope)->summary();
}

ProcessOutput::Result answer(const ProcessOutput& request, Scope& scope) {
  const bool as_text = !request.raw && request.encoding == Encoding::text;
  const auto limit = static_cast<std::size_t>(request.max_bytes.value_or(scope.output_limit()));
  ProcessOutput::Result result = find(request, scope)->read(request, limit, as_text, scope.call);
  for (const auto& [channel, bytes] :
       {std::pair{Channel::data, &result.out}, std::pair{Channel::stderr_data, &result.err}}) {
    if (request.raw) {
      scope.sink().write(channel, std::exchange(*bytes, {}));
    } else if (!as_text) {
      *bytes = base64::encode(*bytes);
    } else if (utf8::repair(*bytes)) {
      result.lossy = true;
    }
  }
  return result;
}

WriteToProcess::Result answer(const WriteToProcess& request, Scope& scope) {
  return {.size = find(request, scope)->feed(request, scope.call)};
}

TerminateProcess::Result answer(const TerminateProcess& request, Scope& scope) {
  return {.exit_code = find(request, scope)
                           ->terminate(signal_named(request.signal), after_ms(request.grace_ms),
                                       scope.call)};
}

ListProcesses::Result answer(const ListProcesses& /*request*/, Scope& scope) {
  ListProcesses::Result result;
  for (const auto& process : scope.session.machine.processes.all()) {
    result.processes.push_back(process->summary());
  }
  return result;
}

ResizeProcess::Result answer(const ResizeProcess& request, Scope& scope) {
  find(request, scope)->resize(request);
  return {};
}

}  // namespace envhost::guest
