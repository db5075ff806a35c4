// Tuning: measured choices that overrule the selector for given programs, devices and shapes.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "segfold/dynamic/program.hpp"

namespace segfold {

/// A value: a program made with one keeps its own copy.
class SEGFOLD_API Profile {
 public:
  struct Trial {
    Options options;
    double seconds = 0;
  };

  static Profile load(const std::string& path);
  /// Replaces the file in one step, so a failure leaves the old one whole.
  void save(const std::string& path) const;

  /// Runs every candidate on these arguments, and records the best. Returns the trials, of which
  /// the first is the selector's own choice.
  std::vector<Trial> tune(const dynamic::Program& program, dynamic::Arguments arguments);

  /// What `tune` recorded for such a call.
  std::optional<Options> find(const dynamic::Program& program, dynamic::Arguments arguments) const;
  std::size_t size() const { return entries_.size(); }

 private:
  friend class runtime::ProgramState;

  struct Key {
    std::string program;
    std::string device;
    std::string shapes;

    bool operator<(const Key& other) const;
  };

  std::map<Key, Options> entries_;
};

}  // namespace segfold
