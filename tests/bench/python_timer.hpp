// A peer that is a Python library, timed inside a Python process that stays.
#pragma once

#include <map>
#include <string>

#include "benchmark.hpp"
#include "link/child_process.hpp"

namespace envhost::bench {

std::string python_program();
std::string python_script(const std::string& name);

class PythonTimer {
 public:
  // For each line on its stdin, the script does some work and prints the milliseconds.
  PythonTimer(std::string script, const std::string& argument);
  // Lets the script clean up.
  ~PythonTimer();

  [[nodiscard]] double time(const std::string& work) const;

 private:
  std::string script_;
  Pipe requests_ = Pipe::make();
  Pipe answers_ = Pipe::make();
  link::ChildProcess python_;
};

// Runs a script of this folder, each of whose lines is a name and two numbers.
std::map<std::string, std::pair<double, double>> pairs_from_script(const std::string& file);

// Makes a figure of each such line, whose second number is that of a peer.
class ScriptFigures {
 public:
  explicit ScriptFigures(const std::string& file) : pairs_{pairs_from_script(file)} {}

  Figure operator()(const char* name, const char* key, const char* peer,
                    std::optional<double> target, const char* unit = "ms") const {
    return {name, pairs_.at(key).first, unit, Reference{peer, pairs_.at(key).second}, target};
  }

 private:
  std::map<std::string, std::pair<double, double>> pairs_;
};

}  // namespace envhost::bench
