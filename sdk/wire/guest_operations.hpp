// The operations that the guest answers. Its routing table and the backends' descriptions both
// come from this list.
#pragma once

#include <envhost/operations/archives.hpp>
#include <envhost/operations/environment.hpp>
#include <envhost/operations/folders.hpp>
#include <envhost/operations/measurement.hpp>
#include <envhost/operations/processes.hpp>
#include <envhost/operations/search.hpp>
#include <envhost/operations/snapshots.hpp>
#include <envhost/operations/watches.hpp>

#include "wire/authorship.hpp"
#include "wire/machine.hpp"
#include "wire/network.hpp"
#include "wire/restarts.hpp"
#include "wire/tree_copy.hpp"

namespace envhost::wire {

template <class... Operations>
struct OperationList {
  static void for_each(const auto& visit) { (visit.template operator()<Operations>(), ...); }
};

using GuestOperations =
    OperationList<ExecuteCommand, SignalCommand, StartProcess, ProcessStatus, ProcessOutput,
                  WriteToProcess, TerminateProcess, ListProcesses, ResizeProcess, ReadFile,
                  WriteFile, EditFile, ApplyPatch, ListFiles, StatFile, DeleteFile, MoveFile,
                  MakeDirectory, ChangeDirectory, FindFiles, SearchFiles, ExportArchive,
                  ImportArchive, StartWatch, WatchEvents, StopWatch, ScanWorkspace, ReadWorkspace,
                  ApplyToWorkspace, FindWriters, WaitForProcess, DescribeTree, MergeArchive,
                  ConnectPort, MarkActivity, FindOlderPaths, ListRestarts, MeasureProcesses>;

// Only a backend that makes its container from an image offers these.
using ContainerOperations = OperationList<EnvironmentUsage, ListImage, EmptyWorkspace>;

// A backend makes these calls itself, and does not offer them as they are.
using NetworkOperations = OperationList<RouteNetwork, AwaitNetwork, AnswerLookup, SettleConnection>;

}  // namespace envhost::wire
