#include "src/signature.hpp"

#include <algorithm>
#include <bit>

#include "ir/fail.hpp"
#include "ir/float_mode.hpp"
#include "ir/primitives.hpp"
#include "ir/sizes.hpp"
#include "src/data_sizes.hpp"
#include "src/views.hpp"

namespace segfold::runtime {
namespace {

using dynamic::Argument;
using dynamic::Arguments;
using dynamic::Outputs;
using dynamic::View;
using ir::Size;

std::string described(ElementType element, int rank) {
  const std::string type = element.type == Type::record
                               ? fmt::format("a {}-byte struct", element.bytes)
                               : std::string(name_of(element.type));
  return rank == 0 ? fmt::format("a scalar of {}", type)
                   : fmt::format("an array of {} of rank {}", type, rank);
}

std::string described(const Argument& argument) {
  if (argument.segments != nullptr) return "Segments";
  return argument.view != nullptr ? described(argument.view->element, argument.view->rank)
                                  : described(argument.scalar.type, 0);
}

/// From strides in elements to strides in bytes.
void scale_strides(ir::Operand& operand, int rank, int element_bytes) {
  const bool is_empty = std::count(operand.extents.begin(), operand.extents.begin() + rank, 0) > 0;
  for (int axis = 0; axis < rank; ++axis) {
    Size& stride = operand.strides[axis];
    // A stride that is never taken may be anything, so it is given the plainest value.
    if (is_empty || operand.extents[axis] == 1 || stride == 1) stride = 1;
    stride *= element_bytes;
  }
}

ir::Operand operand_of(const View& view, ir::Tape& tape) {
  span_of(view);
  ir::Operand operand;
  for (int axis = 0; axis < view.rank; ++axis) {
    operand.extents[axis] = tape.input(view.extents[axis]);
    operand.strides[axis] = tape.input(view.strides[axis]);
  }
  scale_strides(operand, view.rank, view.element.bytes);
  operand.misalignment = static_cast<int>(reinterpret_cast<std::uintptr_t>(view.data) % 16);
  return operand;
}

ir::Operand row_major(std::span<const Size> extents, ElementType element) {
  std::vector<std::int64_t> hints;
  for (const Size extent : extents) hints.push_back(extent.hint());
  span_of(dynamic::Device().view(element, nullptr, hints, true));
  ir::Operand operand;
  Size stride = 1;
  for (std::size_t axis = extents.size(); axis-- > 0; stride *= extents[axis]) {
    operand.extents[axis] = extents[axis];
    operand.strides[axis] = stride;
  }
  scale_strides(operand, static_cast<int>(extents.size()), element.bytes);
  return operand;
}

void check_self_overlap(const View& output, std::size_t number) {
  if (overlaps_itself(output)) {
    fail("into: output {} overlaps itself, with strides ({})", number,
         fmt::join(std::span(output.strides.data(), output.rank), ", "));
  }
}

/// An extent that depends on data may be anything: it is a capacity.
ir::Operand describe_output(const View& view, std::size_t number, const ir::Ids& shape,
                            const ir::Sizes& sizes, ElementType element, ir::Tape& tape) {
  const ir::Operand operand = operand_of(view, tape);
  if (view.element != element || view.rank != std::ssize(shape)) {
    fail("into: output {} must be {}, and is {}", number, described(element, int(shape.size())),
         described(view.element, view.rank));
  }
  std::vector<Size> extents;
  for (const ir::Id id : shape)
    extents.push_back(sizes.is_known(id) ? or_zero(sizes[id]) : operand.extents[extents.size()]);
  if (!std::equal(extents.begin(), extents.end(), operand.extents.begin())) {
    fail("into: the extents of output {} disagree with the result's: ({}) against ({})", number,
         fmt::join(std::span(view.extents.data(), view.rank), ", "), fmt::join(extents, ", "));
  }
  if (!view.writable) fail("into: output {} is a view of const memory", number);
  check_self_overlap(view, number);
  return operand;
}

/// Calls often pass a `double` or an `int` for a `float`. Rounding its bits needs no particular
/// floating-point mode, which saves a quarter of a small call.
std::optional<float> nearest_normal_float(Literal literal) {
  if (literal.type == Type::i32) literal = Literal::of<double>(literal.as<std::int32_t>());
  const int exponent = static_cast<int>(literal.bits << 1 >> 53) - 1023;
  if (literal.type != Type::f64 || std::abs(exponent) > 126) return std::nullopt;
  constexpr std::uint64_t unit = 1 << (52 - 23);
  const std::uint64_t rounded =
      (literal.bits + unit / 2 - 1 + literal.bits / unit % 2) / unit * unit;
  return static_cast<float>(std::bit_cast<double>(rounded));
}

int alignment_of(const std::vector<dynamic::Field>& fields) {
  int alignment = 1;
  for (const dynamic::Field& field : fields) alignment = std::max(alignment, size_of(field.type));
  return alignment;
}

}  // namespace

Signature::Signature(const ir::Program& program) : program_(program) {
  const std::vector<bool> flags = ir::shape_parameters(program);
  shape_parameters_.assign(flags.begin(), flags.end());
}

std::string Signature::name_of_argument(std::size_t parameter) const {
  const std::string& name = program_.parameters[parameter].name;
  return name.empty() ? fmt::format("argument {}", parameter + 1)
                      : fmt::format("argument {} ({})", parameter + 1, name);
}

std::uint64_t Signature::scalar_bits(std::size_t parameter, const Argument& argument) const {
  const Type type = program_.parameters[parameter].element.type;
  Literal literal = argument.scalar;
  if (argument.view != nullptr) {
    if (argument.view->rank != 0 || argument.view->element != type)
      return 0;  // `describe` refuses it
    literal = {type};
    argument.view->download(&literal.bits);
  }
  if (literal.type == type) return literal.bits;
  if (const auto quick = type == Type::f32 ? nearest_normal_float(literal) : std::nullopt)
    return std::bit_cast<std::uint32_t>(*quick);
  const ir::DefaultFloatMode mode;
  return ir::convert(literal, type).bits;
}

void Signature::refuse_counts(std::size_t arguments) const {
  if (arguments != program_.parameters.size()) {
    fail("the program takes {} arguments, and was given {}", program_.parameters.size(), arguments);
  }
  fail("into: the program has {} results, and needs an output for each", program_.results.size());
}

ir::Operand Signature::describe_argument(std::size_t parameter, const Argument& argument,
                                         ir::Tape& tape) const {
  const ir::Parameter& wanted = program_.parameters[parameter];
  const bool fits =
      wanted.is_segments || argument.segments != nullptr
          ? wanted.is_segments && argument.segments != nullptr
      : argument.view != nullptr
          ? argument.view->element == wanted.element && argument.view->rank == wanted.rank
          : wanted.rank == 0 && wanted.element.type != Type::record;
  if (!fits) {
    fail("{} must be {}, and is {}", name_of_argument(parameter),
         wanted.is_segments ? "Segments" : described(wanted.element, wanted.rank),
         described(argument));
  }
  const View* view = view_of(argument);
  // A scalar is passed the same way wherever it lives.
  ir::Operand operand = view != nullptr ? operand_of(*view, tape) : ir::Operand();
  if (shapes_depend_on(parameter))
    operand.value = tape.input(static_cast<std::int64_t>(scalar_bits(parameter, argument)));
  if (wanted.is_segments) {
    const SegmentsData& data = argument.segments->data();
    operand.offsets.type = view->element.type;
    operand.offsets.checked = data.checked;
    operand.offsets.first = tape.input(data.first);
    operand.offsets.last = tape.input(data.last);
    operand.offsets.longest = tape.input(data.longest);
  }
  return operand;
}

ir::Call Signature::describe(Arguments arguments, const std::optional<Outputs>& outputs) const {
  ir::Call call;
  call.tape = std::make_shared<ir::Tape>();
  for (std::size_t parameter = 0; parameter < arguments.size(); ++parameter) {
    call.arguments.push_back(describe_argument(parameter, arguments[parameter], *call.tape));
  }
  const ir::Sizes sizes(program_, call.arguments);
  sizes.check_requirements([&](std::uint32_t parameter, std::int64_t length) {
    return first_segment_past(*arguments[parameter].segments, length);
  });
  for (const ir::Result& result : program_.results) {
    const std::size_t number = call.results.size() + 1;
    const ir::Ids& shape = program_.shape(result.values[0]);
    if (outputs) {
      call.results.push_back(describe_output(*(*outputs)[number - 1], number, shape, sizes,
                                             result.element, *call.tape));
      for (int argument = 0; argument < std::ssize(arguments); ++argument) {
        if (shares_address(*(*outputs)[number - 1], arguments[argument]))
          call.aliases.push_back({argument, static_cast<int>(number - 1)});
      }
      continue;
    }
    // A call has measured each size that has no bound, so only `compile` needs the guess.
    std::vector<Size> extents;
    for (const ir::Id id : shape) {
      extents.push_back(or_zero(
          sizes.is_known(id) ? sizes[id] : sizes.bound(id).value_or(guess_size(arguments))));
    }
    call.results.push_back(row_major(extents, result.element));
  }
  return call;
}

void Signature::check_views(Arguments arguments, Outputs outputs, std::vector<Span>& spans) {
  for (const Argument& argument : arguments)
    spans.push_back(view_of(argument) != nullptr ? span_of(*view_of(argument)) : Span());
  for (std::size_t result = 0; result < outputs.size(); ++result) {
    spans.push_back(span_of(*outputs[result]));
    check_self_overlap(*outputs[result], result + 1);
  }
}

void Signature::check_pointers(Arguments arguments, Outputs outputs) const {
  for (std::size_t parameter = 0; parameter < arguments.size(); ++parameter) {
    if (arguments[parameter].view == nullptr) continue;
    check_pointer(*arguments[parameter].view, alignment_of(program_.parameters[parameter].fields),
                  name_of_argument(parameter));
  }
  for (std::size_t result = 0; result < outputs.size(); ++result) {
    check_pointer(*outputs[result], alignment_of(program_.results[result].fields),
                  fmt::format("output {}", result + 1));
  }
}

void Signature::check_overlaps(Arguments arguments, Outputs outputs) const {
  for (std::size_t result = 0; result < outputs.size(); ++result) {
    for (std::size_t parameter = 0; parameter < arguments.size(); ++parameter) {
      const View* view = view_of(arguments[parameter]);
      if (view != nullptr && !is_alias(*outputs[result], arguments[parameter]) &&
          overlap(*outputs[result], *view)) {
        fail("into: output {} overlaps {}. Write to other memory, or to exactly that view",
             result + 1, name_of_argument(parameter));
      }
    }
    for (std::size_t other = 0; other < result; ++other) {
      if (overlap(*outputs[result], *outputs[other]))
        fail("into: output {} overlaps output {}", result + 1, other + 1);
    }
  }
}

void refuse_device(const View& view, const dynamic::Device& others) {
  check_device(view, "an argument or output");
  fail("the arguments and outputs are on different devices: {} and {}. Put them all on one",
       others.name(), view.device.name());
}

}  // namespace segfold::runtime
