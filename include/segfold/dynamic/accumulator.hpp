// A program over data that arrives in chunks. docs/scaling.md is its manual.
#pragma once

#include <optional>

#include "segfold/dynamic/program.hpp"

namespace segfold::runtime {
struct SplitProgram;
struct AccumulatorState;
}  // namespace segfold::runtime

namespace segfold::dynamic {

/// Copies are cheap, and go on independently. Like a container, one accumulator may be read by
/// several threads, or changed by one. Whatever throws leaves it as it was.
class SEGFOLD_API Accumulator {
 public:
  /// `chunked` lists the parameters whose outer axis arrives in chunks. Throws, with the reason, if
  /// the program cannot be split along them.
  Accumulator(const Program& program, std::vector<int> chunked);
  /// Goes on from `save()` with the program that is in the bytes, whichever release traced it.
  static Accumulator resume(std::string_view bytes, std::optional<Device> device = {});

  Accumulator(const Accumulator& other);
  Accumulator(Accumulator&& other) noexcept;
  Accumulator& operator=(Accumulator other) noexcept;
  ~Accumulator();

  /// Takes the program's arguments. Those that are not chunked must be the same each time.
  void add(Arguments arguments);
  void add(std::initializer_list<Argument> arguments) {
    add(Arguments(arguments.begin(), arguments.size()));
  }
  /// As if the chunks of `later` had been added here.
  void merge(const Accumulator& later);
  /// What one call on all chunks so far would return.
  std::vector<LazyBuffer> result() const;

  /// Synchronises.
  std::string save() const;
  /// Replaces the state with one that an accumulator of the same program saved. Without a `device`,
  /// it goes where the present one is, or else to `Device::best()`.
  void load(std::string_view bytes, std::optional<Device> device = {});

 private:
  std::shared_ptr<const runtime::SplitProgram> program_;
  /// Null until there is a chunk.
  std::unique_ptr<runtime::AccumulatorState> state_;
};

}  // namespace segfold::dynamic
