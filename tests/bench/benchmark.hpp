// What a benchmark is: a function that measures figures. main.cpp has the table of them.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace envhost::bench {

// A floor or peer, measured in the same run and unit as the figure.
struct Reference {
  std::string name;
  double value = 0;
};

struct Figure {
  std::string name;
  double value = 0;
  std::string unit;
  std::optional<Reference> reference{};
  std::optional<double> target{};  // the most allowed: a ratio with a reference, else in the unit
  bool more_is_better = false;     // then the target is the least allowed
};

// Does the work once and returns the milliseconds that count, so checks can stay off the clock.
using Sample = std::function<double()>;

double time_ms(const std::function<void()>& work);

void expect(bool holds, const std::string& what);

// Runs a program, which must succeed, and returns its milliseconds.
double time_program(std::vector<std::string> argv);
// The floor for running a command: no pipes and no search of PATH.
double spawn_and_wait();
// Likewise with bash, which is the default shell.
double spawn_bash_and_wait();
Reference floor_of(double spawn_ms);

// The median of each. They take turns in short runs, so that changes in load reach all alike.
std::vector<double> interleaved_medians(const std::vector<Sample>& samples, int rounds,
                                        int runs_per_round);

// The first line that a shell command prints.
std::string first_line_of(const std::string& command);

// The full count, or the share of it that BENCH_PERCENT asks for. At least 1.
std::size_t scaled(std::size_t count);

std::vector<Figure> local();
std::vector<Figure> local_default();
std::vector<Figure> checkpoint();
std::vector<Figure> checkpoint_bulk();
std::vector<Figure> search();
std::vector<Figure> streams();
std::vector<Figure> tokens();
std::vector<Figure> scale_files();
std::vector<Figure> scale_bytes();
std::vector<Figure> scale_checkpoints();
std::vector<Figure> confine();
std::vector<Figure> network();
std::vector<Figure> machine();
std::vector<Figure> agents();
std::vector<Figure> page();
std::vector<Figure> peer();
std::vector<Figure> docker();
std::vector<Figure> e2b();
std::vector<Figure> kubernetes_speed();
std::vector<Figure> kubernetes_pods();
std::vector<Figure> kubernetes_streams();
std::vector<Figure> serve_memory();
std::vector<Figure> serve_idle();
std::vector<Figure> serve_throughput();
std::vector<Figure> serve_latency();
std::vector<Figure> serve_fork();
std::vector<Figure> serve_growth();

}  // namespace envhost::bench
