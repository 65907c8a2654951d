// Frees the disk: drops old checkpoints, and deletes whatever no checkpoint needs.
#pragma once

#include "store/store.hpp"

namespace envhost::checkpoint {

// What the checkpoints that stay may add up to. The newest always stays.
struct Allowance {
  std::int64_t bytes = max_json_integer;
  std::int64_t checkpoints = max_json_integer;
};

// With no allowance given, it only clears what a crash left behind. A crash during it is harmless.
// False if it met a damaged checkpoint.
bool sweep(Store::Lock& store, const Allowance& allowance = {});

// Or a broken copy would pass for the object when the same content is stored again. It reads every
// object, since what damaged one may have damaged more.
void discard_damaged(Store::Lock& store);

}  // namespace envhost::checkpoint
