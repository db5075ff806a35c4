// Checks a call against its program, and describes it for planning.
#pragma once

#include <optional>
#include <string>

#include "ir/call.hpp"
#include "ir/program.hpp"
#include "segfold/dynamic/program.hpp"
#include "src/segments_data.hpp"

namespace segfold::runtime {

/// The memory that an argument refers to, if any.
inline const dynamic::View* view_of(const dynamic::Argument& argument) {
  return argument.segments != nullptr ? &argument.segments->data().offsets.view : argument.view;
}

class Signature {
 public:
  explicit Signature(const ir::Program& program);

  bool shapes_depend_on(std::size_t parameter) const { return shape_parameters_[parameter] != 0; }
  /// The bits of a scalar argument. One in device memory is waited for.
  std::uint64_t scalar_bits(std::size_t parameter, const dynamic::Argument& argument) const;

  void check_counts(dynamic::Arguments arguments,
                    const std::optional<dynamic::Outputs>& outputs) const;
  /// Checks all but the pointers. Without outputs, the results are new row-major buffers.
  ir::Call describe(dynamic::Arguments arguments,
                    const std::optional<dynamic::Outputs>& outputs) const;
  void check_pointers(dynamic::Arguments arguments, dynamic::Outputs outputs) const;
  void check_overlaps(dynamic::Arguments arguments, dynamic::Outputs outputs) const;

 private:
  std::string name_of_argument(std::size_t parameter) const;
  ir::Operand describe_argument(std::size_t parameter, const dynamic::Argument& argument) const;

  const ir::Program& program_;
  std::vector<char> shape_parameters_;
};

/// Where a call runs: on the stream of its first output or argument that has one.
std::optional<dynamic::Device> device_of(dynamic::Arguments arguments, dynamic::Outputs outputs);

}  // namespace segfold::runtime
