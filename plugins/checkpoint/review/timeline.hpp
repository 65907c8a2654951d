// The history of all sessions, a page at a time. A page costs the same however long the history is.
#pragma once

#include <envhost/operations/timeline.hpp>

#include "history/history.hpp"

namespace envhost::checkpoint {

ReadTimeline::Result read_timeline(History& history, const ReadTimeline& request, const Call& call);
CapturePresent::Result capture_present(History& history, const Call& call);

}  // namespace envhost::checkpoint
