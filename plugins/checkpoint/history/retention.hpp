// Keeps a store within its caps.
//
// A clean-up goes well under them, so that the next one is a long way off. It keeps labelled
// checkpoints and the present whatever they take, then the newest steps, and only then the old
// versions of large ignored files. Calls that changed nothing have an allowance of their own.
#pragma once

#include "settings.hpp"
#include "store/store.hpp"

namespace envhost::checkpoint {

// Measuring the store costs more than counting its records, so it is done only if `has_grown`.
bool needs_clean_up(Transaction& store, const Settings& settings, bool has_grown);

// Keeps all of the newest state of `site`. A crash during it is harmless. False if it met damage.
bool clean_up(Transaction& store, const Settings& settings, const std::string& site);

}  // namespace envhost::checkpoint
