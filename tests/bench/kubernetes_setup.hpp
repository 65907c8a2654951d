// The cluster of scripts/test-cluster, as the `kubernetes-*` benchmarks use and watch it.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace envhost::bench {

// A [kubernetes] table, inline, that signs in with the Role alone.
std::string kubernetes_table(const std::string& keys);
// The same, for small pods of envhost's own.
std::string own_pods_table();

// The command line of kubectl with these words, as the same user.
std::vector<std::string> kubectl(const std::vector<std::string>& words);

// Asks ten times a second, and throws after 3 minutes.
void await(const std::string& what, const std::function<bool()>& condition);

// The node's processes of that name, which the kernel cuts to 15 characters.
std::vector<long> node_processes(const std::string& name);
// Packets' bytes between the node and this machine so far, both ways.
double node_traffic_bytes();
// The processor time that it has used so far.
double busy_ms(long pid);

}  // namespace envhost::bench
