// The calls that pass a tape's guards, and how each of them gets the numbers of its plan.
#pragma once

#include <compare>
#include <optional>
#include <span>
#include <vector>

#include "ir/symbolic.hpp"

namespace segfold::ir {

/// What is left of a tape without the terms that no guard and no output needs: a list of steps,
/// each of which fills a register.
///
/// Planning is deterministic. So two classes of one program have the same steps up to the first
/// guard on which they differ, and a call that leaves one there can go on in the other.
class SizeClass {
 public:
  SizeClass(const Tape& tape, std::span<const Size> outputs);

  /// A guard that a call has failed, and the value that it had there.
  struct Exit {
    std::size_t step = 0;
    std::int64_t value = 0;

    auto operator<=>(const Exit&) const = default;
  };

  /// `registers` start with a zero and the inputs, and hold what the steps before `first` left.
  /// Returns nothing if the call is in the class.
  std::optional<Exit> replay(std::vector<std::int64_t>& registers, std::size_t first = 0) const;
  /// After a replay to the end.
  void read_outputs(std::span<const std::int64_t> registers,
                    std::vector<std::int64_t>& outputs) const;
  /// Whether this is where calls go that take that exit from `other`.
  bool continues(const SizeClass& other, const Exit& exit) const;

 private:
  struct Step {
    Operation operation = Operation::add;
    bool is_guard = false;
    std::array<std::uint32_t, 3> operands{};
    /// Added to the second operand, or else the code of a primitive.
    std::int64_t immediate = 0;
    std::int64_t expected = 0;

    bool operator==(const Step&) const = default;
  };

  struct Varying {
    std::uint32_t output;
    std::uint32_t source;
  };

  /// Adds the steps that a term still needs. `registers` are by the number of the term.
  std::uint32_t add_steps(const Term& root, std::vector<std::uint32_t>& registers);
  std::uint32_t add(const Step& step);

  /// The register of the first step.
  std::uint32_t base_;
  std::vector<Step> steps_;
  /// Of the call that was recorded.
  std::vector<std::int64_t> outputs_;
  std::vector<Varying> varying_;
};

}  // namespace segfold::ir
