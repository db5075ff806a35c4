// The typed accumulator. docs/scaling.md is its manual.
#pragma once

#include "segfold/dynamic/accumulator.hpp"
#include "segfold/jit.hpp"

namespace segfold {

/// Runs a program over data that arrives in chunks. `program.accumulator({...})` makes one.
template <class Result, class... Parameters>
class Accumulator<Result(Parameters...)> {
 public:
  using Buffers = typename detail::OnHost<Result>::Type;

  explicit Accumulator(dynamic::Accumulator handle) : handle_(std::move(handle)) {}
  Accumulator(const Program<Result(Parameters...)>& program, std::vector<int> chunked)
      : handle_(program.handle(), to_slots(std::move(chunked))) {}

  /// Takes the program's arguments. Those that are not chunked must be the same each time.
  void add(const auto&... arguments) {
    handle_.add(detail::ArgumentList<Parameters...>(arguments...).span());
  }
  /// As if the chunks of `later` had been added here.
  void merge(const Accumulator& later) { handle_.merge(later.handle_); }
  /// What one call on all chunks so far would return. More may follow.
  Buffers result() const { return detail::take_results<Result>(handle_.result()); }

  /// Bytes for any device, process or later release. Synchronises.
  std::string save() const { return handle_.save(); }
  /// Replaces the state with one that an accumulator of the same program saved.
  void load(std::string_view bytes) { handle_.load(bytes); }
  void load(std::string_view bytes, const Device& device) { handle_.load(bytes, device.handle()); }

  const dynamic::Accumulator& handle() const { return handle_; }

 private:
  /// A struct of rank 0 is several dynamic parameters.
  static std::vector<int> to_slots(std::vector<int> parameters) {
    constexpr std::array<int, sizeof...(Parameters)> slots{detail::Parameter<Parameters>::slots...};
    for (int& index : parameters) {
      if (index < 0 || index >= std::ssize(slots)) {
        throw Error("accumulator: there is no parameter " + std::to_string(index) +
                    ". The program has " + std::to_string(slots.size()) + ", counted from 0");
      }
      for (int before = std::exchange(index, 0); before > 0; --before) index += slots[before - 1];
    }
    return parameters;
  }

  dynamic::Accumulator handle_;
};

}  // namespace segfold
