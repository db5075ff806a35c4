// A program with its options, and the way from a call to its plan.
#pragma once

#include "segfold/profile.hpp"
#include "src/data_sizes.hpp"
#include "src/once_map.hpp"
#include "src/plan_table.hpp"
#include "src/signature.hpp"

namespace segfold::runtime {

struct SplitProgram;

/// Everything needed to repeat a call on other addresses.
struct Prepared {
  /// All that the rest depends on.
  std::vector<std::int64_t> key;
  std::shared_ptr<const LoadedPlan> plan;
  /// The outputs of the plan's size class.
  std::vector<std::int64_t> numbers;
  /// Of the arguments, then of the outputs.
  std::vector<Span> spans;

  /// Where an extent depends on data, its capacity.
  std::span<const std::int64_t> extents_of(std::size_t result) const {
    return std::span(numbers).subspan(plan->results[result].first_extent,
                                      plan->results[result].rank);
  }
};

class ProgramState {
 public:
  using Splits = OnceMap<std::vector<int>, std::shared_ptr<const SplitProgram>>;

  ProgramState(dynamic::Definition definition, Options options, Profile profile = {});
  /// Of a program of ir/measure.hpp. It takes the options and the profile entries of its origin.
  ProgramState(const ProgramState& origin, ir::Program derived);

  const dynamic::Definition& definition() const { return definition_; }
  const Signature& signature() const { return signature_; }
  const Options& options() const { return options_; }

  /// Checks the number of arguments and outputs, and that they share a device.
  dynamic::Device device_for(dynamic::Arguments arguments,
                             const std::optional<dynamic::Outputs>& outputs) const {
    signature_.check_counts(arguments, outputs);
    return device_of(arguments, outputs.value_or(dynamic::Outputs()));
  }
  /// Null unless a size of the call depends on data. Such a call goes through it, not `prepare`.
  const DataSizes* data_sizes(dynamic::Arguments arguments) {
    return sizes_from_data(ir::Checking::unchecked) ? find_data_sizes(arguments) : nullptr;
  }
  Profile::Key profile_key(const codegen::Target& target, const ir::Call& call) const;
  std::optional<Options> tuned(const codegen::Target& target, const ir::Call& call) const;
  codegen::Executable plan(const codegen::Target& target, const ir::Call& call) const;
  /// Without outputs, the results are new buffers. Stays valid until this thread's next call of
  /// `prepare`, on any program.
  const Prepared& prepare(Backend& backend, dynamic::Arguments arguments, dynamic::Outputs outputs);
  /// By the parameters that are chunked.
  Splits& splits() { return splits_; }
  /// How many size classes have a plan.
  std::size_t plan_count() const { return plans_.size(); }

 private:
  bool sizes_from_data(ir::Checking checking) const {
    return sizes_from_data_[static_cast<int>(checking)];
  }
  const DataSizes* find_data_sizes(dynamic::Arguments arguments);
  /// All but the key.
  void fill(Prepared& prepared, Backend& backend, dynamic::Arguments arguments,
            dynamic::Outputs outputs);
  LoadedPlan load(Backend& backend, const ir::Call& call) const;

  dynamic::Definition definition_;
  /// What profiles know it by.
  dynamic::Definition origin_;
  Options options_;
  Profile profile_;
  Signature signature_;
  std::int64_t serial_;
  PlanTable plans_;
  std::array<bool, 2> sizes_from_data_;
  OnceMap<ir::Checking, std::unique_ptr<const DataSizes>> data_sizes_;
  Splits splits_;
};

}  // namespace segfold::runtime
