// The expression printer of both back ends. It emits calls to named primitives. For plain values
// it uses C++ operators and literals where they mean the same, since NVRTC is slow to inline.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <unordered_map>

#include "codegen/stage_index.hpp"
#include "ir/views.hpp"

namespace segfold::codegen {

using Names = std::vector<std::string>;

/// The C++ type that holds a value. Halves travel as their bits.
std::string_view type_name(Type type);
/// The same in memory, where a bool is a byte.
std::string_view memory_type_name(Type type);
std::string from_memory(Type type, const std::string& value);
std::string to_memory(Type type, const std::string& value);

/// What a function does not compute itself.
struct Externals {
  /// The text for a value that depends on no inner loop, if it is computed elsewhere.
  std::function<std::optional<std::string>(ir::Id)> value;
  /// The text for a kernel argument, as a u64.
  std::function<std::string(Word)> word;
};

/// Prints the statements of one function. A value is varying, with W lanes, if it depends on the
/// stage's axes or on a varying argument of a lambda. Otherwise it is uniform, with one.
class FunctionPrinter {
 public:
  FunctionPrinter(const StageInfo& info, StageIndex& index, Externals externals);

  std::string uniform(ir::Id id) { return name(id, body_); }
  std::string varying(ir::Id id) { return name_as(id, body_, true); }
  /// Applies one of a monoid's lambdas to varying arguments.
  Names call(ir::Id lambda, const std::vector<Names>& arguments) {
    return call(lambda, arguments, body_, true);
  }
  /// Assigns each result as soon as it is computed, so that few are live at once. No target may be
  /// an argument.
  void assign_call(const Names& targets, ir::Id lambda, const std::vector<Names>& arguments);
  void assign(const std::string& target, const std::string& value);
  /// In the lanes where `mask` and the place's guard hold. `likely` may be empty.
  void scatter(const ir::Store& store, const std::string& mask, const std::string& likely);

  /// Whether it is a load that `load_row` can make.
  bool is_row(ir::Id id) const;
  void prefetch_row(ir::Id load);
  /// Like `varying`, but computed in one lane if all columns of a gathered row share it.
  std::string once_per_row(ir::Id id);

  /// See `ProblemOptions::lanes_hold_columns`.
  bool reads_rows = false;

  const std::string& text() const { return body_.text; }
  int statements() const { return next_name_; }

 private:
  /// The function's body, or that of a loop or an applied lambda inside it.
  struct Block {
    Block* parent = nullptr;
    ir::Ids binds = {};
    bool binds_varying = false;
    std::string text = {};
    std::unordered_map<ir::Id, std::string> names = {};
    std::unordered_map<ir::Id, Names> loops = {};
    const std::vector<Names>* arguments = nullptr;
    /// Of a loop: what must be declared before it.
    std::string declarations = {};
    /// Of a loop whose lanes end at different times: those that have not.
    std::string live_lanes = {};
    /// It computes varying values in their first lane only, as uniform ones.
    bool is_first_lane = false;
  };

  std::string constant(Type type, std::uint64_t bits) const;
  std::string splat_if(bool varying, const std::string& value) const;
  Block& home_of(ir::Id id, Block& from) const;
  bool is_varying(ir::Id id, const Block& from);
  std::string name(ir::Id id, Block& from);
  std::string name_as(ir::Id id, Block& from, bool varying);
  std::string define(ir::Id id, Block& block);
  std::string let(Block& block, const std::string& expression);
  std::string primitive(ir::Id id, Block& block);
  std::string apply(ir::Primitive primitive, Type type, const Names& operands) const;
  /// The template arguments of `load_at` or `store_at`, and their first three arguments.
  std::string address(ir::Id load, Block& block, bool varying);
  std::string base_of(const ir::Node& load);
  /// In units of so many bytes.
  ir::Id stride_of(const ir::Node& load, std::size_t axis, int unit, Type type) const;
  /// Those of `load_row` and `prefetch_row`, with their template argument.
  std::string row_arguments(ir::Id load);
  std::string parameter(const ir::Node& node, Block& block);
  Names call(ir::Id lambda, const std::vector<Names>& arguments, Block& from, bool varying,
             const Names* targets = nullptr);
  // narrow_indices.cpp
  /// The low 32 bits of an i64, as an i32.
  ir::Id low_half(ir::Id id);
  bool all_fit(const ir::Ids& indices);
  /// A primitive that has the same value, and needs only the low halves of its operands.
  ir::Id narrowed(ir::Id id);
  // loops.cpp
  /// A varying condition on the node, made false in the lanes that have left a loop around it.
  std::string in_live_lanes(ir::Id id, const Block& from, std::string condition) const;
  /// The results of a loop. A scan has those after this element, then those before it.
  const Names& results(ir::Id id, Block& block);
  Names declare(const ir::Ids& values, Block& from, bool varying, std::string& declarations);
  /// Where `mask` holds, unless it is empty.
  void update(const Names& state, Names next, const std::string& mask, Block& block);
  ir::Id monoid_of(const ir::Fold& fold) const;
  Names with_element(const Names& state, const ir::Fold& fold, const std::string& position,
                     Block& block, bool varying);
  Names fold(ir::Id id, Block& block);
  Names scan(ir::Id id, Block& block);
  Names iterate(ir::Id id, Block& block);

  const StageInfo& info_;
  StageIndex& index_;
  ir::Graph& graph_;
  Externals externals_;
  Block body_;
  int next_name_ = 0;
  std::unordered_map<ir::Id, ir::Id> low_halves_;
};

}  // namespace segfold::codegen
