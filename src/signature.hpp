// Checks a call against its program, and describes it for planning.
#pragma once

#include <algorithm>
#include <optional>
#include <string>

#include "ir/call.hpp"
#include "ir/program.hpp"
#include "segfold/dynamic/program.hpp"
#include "src/segments_data.hpp"
#include "src/views.hpp"

namespace segfold::runtime {

/// The memory that an argument refers to, if any.
inline const dynamic::View* view_of(const dynamic::Argument& argument) {
  return argument.segments != nullptr ? &argument.segments->data().offsets.view : argument.view;
}

inline bool shares_address(const dynamic::View& output, const dynamic::Argument& argument) {
  return argument.view != nullptr && argument.view->data == output.data;
}

inline bool is_alias(const dynamic::View& output, const dynamic::Argument& argument) {
  return shares_address(output, argument) && has_same_layout(output, *argument.view);
}

class Signature {
 public:
  explicit Signature(const ir::Program& program);

  bool shapes_depend_on(std::size_t parameter) const { return shape_parameters_[parameter] != 0; }
  std::string name_of_argument(std::size_t parameter) const;
  /// The bits of a scalar argument. One in device memory is waited for.
  std::uint64_t scalar_bits(std::size_t parameter, const dynamic::Argument& argument) const;

  void check_counts(dynamic::Arguments arguments,
                    const std::optional<dynamic::Outputs>& outputs) const {
    if (arguments.size() != shape_parameters_.size() ||
        (outputs &&
         (outputs->size() != program_.results.size() || std::ranges::count(*outputs, nullptr) > 0)))
      refuse_counts(arguments.size());
  }
  /// All that a plan may depend on. `kind` takes each word that is the same throughout a size
  /// class, and `size` each of the others.
  template <class Kind, class Size>
  void visit_call(dynamic::Arguments arguments, dynamic::Outputs outputs, Kind kind,
                  Size size) const;
  /// Checks all but the pointers. Without outputs, the results are new row-major buffers.
  /// The tape's inputs are the sizes that `visit_call` gives.
  ir::Call describe(dynamic::Arguments arguments,
                    const std::optional<dynamic::Outputs>& outputs) const;
  /// What `describe` checks that is no guard of its tape. Appends the spans of the arguments, then
  /// of the outputs.
  static void check_views(dynamic::Arguments arguments, dynamic::Outputs outputs,
                          std::vector<Span>& spans);
  void check_pointers(dynamic::Arguments arguments, dynamic::Outputs outputs) const;
  void check_overlaps(dynamic::Arguments arguments, dynamic::Outputs outputs) const;

 private:
  [[noreturn]] void refuse_counts(std::size_t arguments) const;
  ir::Operand describe_argument(std::size_t parameter, const dynamic::Argument& argument,
                                ir::Tape& tape) const;

  const ir::Program& program_;
  std::vector<char> shape_parameters_;
};

template <class Kind, class Size>
void Signature::visit_call(dynamic::Arguments arguments, dynamic::Outputs outputs, Kind kind,
                           Size size) const {
  const auto visit_view = [&](const dynamic::View& view) {
    const std::int64_t address = reinterpret_cast<std::intptr_t>(view.data);
    const std::int64_t rank = std::min<unsigned>(view.rank, max_rank + 1);
    kind(std::int64_t{view.element.bytes} << 32 | rank << 16 | (address & 15) << 12 |
         (view.writable ? 512 : 0) | (address == 0 ? 256 : 0) | int(view.element.type));
    for (int axis = 0; axis < std::min(view.rank, max_rank); ++axis) {
      size(view.extents[axis]);
      size(view.strides[axis]);
    }
  };
  for (std::size_t parameter = 0; parameter < arguments.size(); ++parameter) {
    const dynamic::Argument& argument = arguments[parameter];
    if (argument.segments != nullptr) {
      const SegmentsData& data = argument.segments->data();
      kind(data.checked ? -2 : -3);
      visit_view(data.offsets.view);
      size(data.first);
      size(data.last);
      size(data.longest);
      continue;
    }
    argument.view != nullptr ? visit_view(*argument.view) : kind(-1);
    if (shapes_depend_on(parameter))
      size(static_cast<std::int64_t>(scalar_bits(parameter, argument)));
  }
  for (const dynamic::View* output : outputs) {
    visit_view(*output);
    for (const dynamic::Argument& argument : arguments) {
      if (shares_address(*output, argument)) kind(-4 - (&argument - arguments.data()));
    }
  }
}

/// For a view that has no device, or another than the rest of its call.
[[noreturn]] void refuse_device(const dynamic::View& view, const dynamic::Device& others);

/// Where a call runs: on the stream of its first output or argument that has one, or else on the
/// best device. Inline, like `check_counts`, since every call passes through it.
inline dynamic::Device device_of(dynamic::Arguments arguments, dynamic::Outputs outputs) {
  runtime::Backend* backend = nullptr;
  void* stream = nullptr;
  const auto meet = [&](const dynamic::View& view, bool gives_stream) {
    if (view.device.backend == nullptr || (backend != nullptr && backend != view.device.backend))
      refuse_device(view, {backend});
    backend = view.device.backend;
    if (stream == nullptr && gives_stream) stream = view.device.stream;
  };
  for (const dynamic::View* output : outputs) meet(*output, true);
  for (const dynamic::Argument& argument : arguments) {
    if (argument.view != nullptr) meet(*argument.view, true);
  }
  // Segments are often made once and used on many streams, so theirs counts only if it is alone.
  for (const dynamic::Argument& argument : arguments) {
    if (argument.segments != nullptr)
      meet(*view_of(argument), backend == nullptr || !argument.segments->data().checked);
  }
  return backend != nullptr ? dynamic::Device{backend, stream} : dynamic::Device::best();
}

}  // namespace segfold::runtime
