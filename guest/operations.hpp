// One function for each operation that the guest answers.
#pragma once

#include "guest/session.hpp"
#include "wire/guest_operations.hpp"

namespace envhost::guest {

// process/
ExecuteCommand::Result answer(const ExecuteCommand& request, Scope& scope);
SignalCommand::Result answer(const SignalCommand& request, Scope& scope);
StartProcess::Result answer(const StartProcess& request, Scope& scope);
ProcessStatus::Result answer(const ProcessStatus& request, Scope& scope);
ProcessOutput::Result answer(const ProcessOutput& request, Scope& scope);
WriteToProcess::Result answer(const WriteToProcess& request, Scope& scope);
TerminateProcess::Result answer(const TerminateProcess& request, Scope& scope);
ListProcesses::Result answer(const ListProcesses& request, Scope& scope);
ResizeProcess::Result answer(const ResizeProcess& request, Scope& scope);
WaitForProcess::Result answer(const WaitForProcess& request, Scope& scope);
wire::MarkActivity::Result answer(const wire::MarkActivity& request, Scope& scope);
wire::ListRestarts::Result answer(const wire::ListRestarts& request, Scope& scope);
MeasureProcesses::Result answer(const MeasureProcesses& request, Scope& scope);
EnvironmentUsage::Result answer(const EnvironmentUsage& request, Scope& scope);

// files/
ReadFile::Result answer(const ReadFile& request, Scope& scope);
WriteFile::Result answer(const WriteFile& request, Scope& scope);
EditFile::Result answer(const EditFile& request, Scope& scope);
ApplyPatch::Result answer(const ApplyPatch& request, Scope& scope);
ListFiles::Result answer(const ListFiles& request, Scope& scope);
StatFile::Result answer(const StatFile& request, Scope& scope);
DeleteFile::Result answer(const DeleteFile& request, Scope& scope);
MoveFile::Result answer(const MoveFile& request, Scope& scope);
MakeDirectory::Result answer(const MakeDirectory& request, Scope& scope);
ChangeDirectory::Result answer(const ChangeDirectory& request, Scope& scope);

// archive/
ExportArchive::Result answer(const ExportArchive& request, Scope& scope);
ImportArchive::Result answer(const ImportArchive& request, Scope& scope);
wire::DescribeTree::Result answer(const wire::DescribeTree& request, Scope& scope);
wire::MergeArchive::Result answer(const wire::MergeArchive& request, Scope& scope);

// search/
FindFiles::Result answer(const FindFiles& request, Scope& scope);
SearchFiles::Result answer(const SearchFiles& request, Scope& scope);

// snapshot/
ScanWorkspace::Result answer(const ScanWorkspace& request, Scope& scope);
ReadWorkspace::Result answer(const ReadWorkspace& request, Scope& scope);
ApplyToWorkspace::Result answer(const ApplyToWorkspace& request, Scope& scope);
FindWriters::Result answer(const FindWriters& request, Scope& scope);
wire::FindOlderPaths::Result answer(const wire::FindOlderPaths& request, Scope& scope);
wire::ListImage::Result answer(const wire::ListImage& request, Scope& scope);
Nothing answer(const wire::EmptyWorkspace& request, Scope& scope);
// Runs a call, with the scans around it that its context asks for (wire/change_report.hpp).
Result with_change_report(const Scope& scope, const std::function<Result()>& run);

// watch/
StartWatch::Result answer(const StartWatch& request, Scope& scope);
WatchEvents::Result answer(const WatchEvents& request, Scope& scope);
StopWatch::Result answer(const StopWatch& request, Scope& scope);

// network/
Nothing answer(const ConnectPort& request, Scope& scope);
Nothing answer(const wire::RouteNetwork& request, Scope& scope);
wire::NetworkRequest answer(const wire::AwaitNetwork& request, Scope& scope);
Nothing answer(const wire::AnswerLookup& request, Scope& scope);
Nothing answer(const wire::SettleConnection& request, Scope& scope);

// Picks the function by the call's operation.
Result route(Session& session, Call& call, ServedCall& served);

}  // namespace envhost::guest
