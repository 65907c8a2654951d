// How the checkpoint layer learns from the network layer below it where a command connected to.
#pragma once

#include <envhost/operations/network.hpp>

namespace envhost::wire {

// A call whose context has the key gets this under the same key of its result, if it connected.
struct StepConnections {
  static constexpr std::string_view key = "stepConnections";
  static constexpr std::size_t most = 20;

  std::vector<NetworkConnection> connections;

  void fields(auto& field) { field.required("connections", connections); }
};

}  // namespace envhost::wire
