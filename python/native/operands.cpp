#include "python/native/operands.hpp"

#include <algorithm>
#include <cstring>

#include "ir/fail.hpp"
#include "src/embedder.hpp"
#include "src/signature.hpp"

namespace segfold::python {
namespace {

PyTypeObject* numpy_type(const char* name) {
  nb::object type = nb::module_::import_("numpy").attr(name);
  return reinterpret_cast<PyTypeObject*>(type.release().ptr());
}

}  // namespace

void Operands::initialise() {
  array_type = numpy_type("ndarray");
  scalar_type = numpy_type("generic");
}

Operands::Operands(const nb::list& arguments, const nb::list& outputs)
    : Operands(arguments.size() + outputs.size()) {
  for (const nb::handle argument : arguments) {
    if (!add(argument)) fail("segfold cannot take a {}", nb::inst_name(argument).c_str());
  }
  for (const nb::handle output : outputs) {
    if (!add_output(output)) fail("out: a {} is no array", nb::inst_name(output).c_str());
  }
}

const dynamic::View* Operands::view_of(nb::handle operand, Slot& slot) {
  if (Py_IS_TYPE(operand.ptr(), array_type)) {
    has_numpy_array_ = true;
    return &(slot.view = slot.array.open(operand));
  }
  if (PyObject_TypeCheck(operand.ptr(), scalar_type)) {
    slot.view = slot.array.open(operand);
    // A string shows its bytes.
    return slot.view.rank == 0 ? &slot.view : nullptr;
  }
  return nb::isinstance<dynamic::Buffer>(operand) ? &nb::cast<dynamic::Buffer&>(operand).view
                                                  : nullptr;
}

void Operands::describe(Form form, Type type, int rank, int unit_axes) {
  signature_.append({static_cast<char>(form), static_cast<char>(type), static_cast<char>(rank),
                     static_cast<char>(unit_axes)});
}

bool Operands::add(nb::handle operand, bool are_offsets) {
  Slot& slot = slots_.at(used_++);
  if (const std::optional<Literal> number = literal_of(operand)) {
    slot.argument = *number;
    describe(number->type == Type::boolean ? Form::typed : Form::python_number, number->type);
    return !are_offsets;
  }
  const dynamic::View* view = view_of(operand, slot);
  if (view == nullptr) {
    if (!nb::isinstance<dynamic::Segments>(operand)) return false;
    slot.argument = nb::cast<dynamic::Segments&>(operand);
    describe(Form::segments);
    return true;
  }
  slot.argument = *view;
  if (are_offsets) {
    describe(Form::segments);
    return true;
  }
  // By value, a scalar on the host also goes with arrays on a GPU.
  if (view->rank == 0 && view->device.is_cpu()) {
    Literal scalar{view->element.type};
    std::memcpy(&scalar.bits, view->data, view->element.bytes);
    if (scalar.type == Type::boolean) scalar = Literal::of(scalar.bits != 0);
    slot.argument = scalar;
  }
  int unit_axes = 0;
  for (int axis = 0; axis < view->rank; ++axis) unit_axes |= int(view->extents[axis] == 1) << axis;
  describe(Form::typed, view->element.type, view->rank, unit_axes);
  return true;
}

bool Operands::add_output(nb::handle array) {
  const dynamic::View* view = view_of(array, slots_.at(used_++));
  if (view == nullptr) return false;
  if (!view->writable) fail("out: the array is read-only");
  outputs_.push_back(view);
  return true;
}

Operands::Arguments Operands::arguments_for(const Program& program) {
  Arguments arguments;
  bool has_device = !outputs_.empty();
  const auto& parameters = dynamic::Access::program(program.program.definition()).parameters;
  for (const std::size_t source : program.sources) {
    Slot& slot = slots_.at(source);
    dynamic::Argument argument = slot.argument;
    if (parameters.at(arguments.size()).is_segments && argument.view != nullptr) {
      if (!slot.made) slot.made = dynamic::Segments::from_offsets(*argument.view);
      argument = *slot.made;
    }
    has_device |= runtime::view_of(arguments.emplace_back(argument)) != nullptr;
  }
  // Scalars alone would run on the best device, and they came from the host.
  if (!has_device && !arguments.empty()) {
    Slot& first = slots_[program.sources[0]];
    const Literal& scalar = first.argument.scalar;
    arguments[0] = first.view = dynamic::Device::cpu().view(scalar.type, &scalar.bits, {}, false);
  }
  return arguments;
}

std::vector<dynamic::Buffer> Operands::run(const Program& program, bool must_wait) {
  const nb::gil_scoped_release released;
  const Arguments listed = arguments_for(program);
  const dynamic::Arguments arguments(listed.data(), listed.size());
  const dynamic::Outputs outputs(outputs_.data(), outputs_.size());
  const std::uint64_t before = runtime::calls_that_may_fault;
  std::vector<dynamic::Buffer> results;
  if (outputs.empty()) {
    results = program.program(arguments);
  } else {
    program.program.into(outputs, arguments);
  }
  // Nobody else would ask for the error: the caller's next wait is its own library's.
  if (must_wait || runtime::calls_that_may_fault != before)
    runtime::device_of(arguments, outputs).synchronize();
  return results;
}

}  // namespace segfold::python
