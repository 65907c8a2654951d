// Makes steps for a program that reports none: a step ends when its changes pause.
//
// Nothing tells who changed a file. But if none of the environment's processes has run since the
// scan before, the change is outside work.
#pragma once

#include "history/history.hpp"
#include "wire/activity.hpp"

namespace envhost::checkpoint {

// The present must have been captured just before the program starts or resumes.
void follow_changes(History& history, const wire::FollowChanges& request, const Call& call);

}  // namespace envhost::checkpoint
