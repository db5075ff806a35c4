// Programs, and the way of a warm call on NumPy arrays, which runs no Python.
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <sstream>

#include "ir/fail.hpp"
#include "python/native/operands.hpp"

namespace segfold::python {
namespace {

/// The fields of `Specialisation` in _function.py.
enum Field { program_field, captures_field, rebuild_field };

/// Made once, and kept until the process ends.
struct Shared {
  nb::handle current_trace;
  nb::handle out;
  nb::handle warm;
} shared;

/// Of a `Capture` of _captures.py.
bool is_unchanged(nb::handle capture) {
  PyObject* holder = PyTuple_GET_ITEM(capture.ptr(), 0);
  PyObject* name = PyTuple_GET_ITEM(capture.ptr(), 1);
  PyObject* value = PyTuple_GET_ITEM(capture.ptr(), 2);
  if (PyDict_Check(holder)) return PyDict_GetItem(holder, name) == value;
  if (PyCell_Check(holder)) return PyCell_GET(holder) == value;
  if (!PyList_Check(holder)) return nb::getattr(holder, name, nb::handle()).ptr() == value;
  const auto items = [](PyObject* all) {
    return std::span(PySequence_Fast_ITEMS(all), Py_SIZE(all));
  };
  return std::ranges::equal(items(holder), items(value));
}

bool are_unchanged(const nb::tuple& captures) {
  return std::all_of(captures.begin(), captures.end(), is_unchanged);
}

bool is_tracing() {
  PyObject* trace = nullptr;
  if (PyContextVar_Get(shared.current_trace.ptr(), nullptr, &trace) != 0) throw nb::python_error();
  return nb::steal(trace).is_valid();
}

/// The base of `Function`. It finds a call in the dict `_warm`, or hands it to the method `_call`
/// with the key under which that may enter it.
class Dispatcher {
 public:
  /// `roles` has a letter for each name: `s` for static, `o` for offsets, or `-`. The first
  /// `positional` may be passed by position.
  Dispatcher(std::vector<std::string> names, std::string roles, std::size_t positional)
      : names_(std::move(names)), roles_(std::move(roles)), positional_(positional) {}

  nb::object call(nb::handle self, const nb::args& args, const nb::kwargs& kwargs) const {
    const nb::handle out = PyDict_GetItem(kwargs.ptr(), shared.out.ptr());
    const bool has_out = out.is_valid() && !out.is_none();
    const nb::tuple outputs = !has_out                        ? nb::tuple()
                              : PyTuple_CheckExact(out.ptr()) ? nb::borrow<nb::tuple>(out)
                                                              : nb::make_tuple(out);
    Operands operands(args.size() + kwargs.size() + outputs.size());
    const nb::object key = is_tracing() || (has_out && outputs.empty())
                               ? nb::none()
                               : read(args, kwargs, outputs, operands);
    // Another thread may drop the entry while this one runs it.
    const nb::object entry =
        nb::borrow(PyDict_GetItemWithError(self.attr(shared.warm).ptr(), key.ptr()));
    if (!entry.is_valid()) PyErr_Clear();  // a static argument may have no hash
    const auto field = [&](Field which) { return PyTuple_GET_ITEM(entry.ptr(), which); };
    if (!entry.is_valid() || !are_unchanged(nb::borrow<nb::tuple>(field(captures_field))))
      return self.attr("_call")(args, kwargs, key);

    std::vector<dynamic::Buffer> results =
        operands.run(nb::cast<const Program&>(nb::handle(field(program_field))), false);
    if (has_out) return nb::borrow(out);
    const nb::handle rebuild = field(rebuild_field);
    if (rebuild.is_none()) return to_numpy(std::move(results[0]));
    nb::list arrays;
    for (dynamic::Buffer& result : results) arrays.append(to_numpy(std::move(result)));
    return rebuild(arrays);
  }

 private:
  char role_of(nb::handle keyword) const {
    const auto found = std::ranges::find(names_, nb::cast<std::string_view>(keyword));
    return found == names_.end() ? '-' : roles_[found - names_.begin()];
  }

  /// The call's key, or None unless it has only NumPy's arrays, numbers and static arguments.
  nb::object read(const nb::args& args, const nb::kwargs& kwargs, const nb::tuple& outputs,
                  Operands& operands) const try {
    nb::list key;
    const auto add = [&](nb::handle argument, char role, nb::handle place) {
      if (role != 's' && !argument.is_none()) return operands.add(argument, role == 'o');
      for (const nb::handle part : {place, argument, argument.type()}) key.append(part);
      return true;
    };
    for (std::size_t place = 0; place < args.size(); ++place) {
      if (!add(args[place], place < positional_ ? roles_[place] : '-', nb::int_(place)))
        return nb::none();
    }
    for (const auto [keyword, argument] : kwargs) {
      if (keyword.equal(shared.out)) continue;
      key.append(keyword);
      if (!add(argument, role_of(keyword), keyword)) return nb::none();
    }
    if (!operands.has_numpy_array()) return nb::none();
    for (const nb::handle output : outputs) {
      if (!operands.add_output(output)) return nb::none();
    }
    nb::bytes signature(operands.signature().data(), operands.signature().size());
    if (key.empty()) return signature;
    key.append(signature);
    return nb::tuple(key);
  } catch (const Error&) {
    return nb::none();  // `_call` has more ways to read an array, and otherwise says what is wrong
  }

  std::vector<std::string> names_;
  std::string roles_;
  std::size_t positional_;
};

Strategy strategy_named(std::string_view name) {
  for (int index = 0; index <= static_cast<int>(Strategy::columns); ++index) {
    if (name_of(static_cast<Strategy>(index)) == name) return static_cast<Strategy>(index);
  }
  fail("the strategy is automatic, large-segment, small-segment, many-segment or columns, not {}",
       name);
}

std::string explain(const Program& program, const nb::list& arguments, bool compiles) {
  Operands operands(arguments, nb::list());
  const nb::gil_scoped_release released;
  const Operands::Arguments listed = operands.arguments_for(program);
  const dynamic::Arguments span(listed.data(), listed.size());
  std::ostringstream text;
  text << (compiles ? program.program.compile(span) : program.program.explain(span));
  return text.str();
}

}  // namespace

void bind_calls(nb::module_& module) {
  Operands::initialise();
  shared = {PyContextVar_New("segfold's trace", nullptr), PyUnicode_InternFromString("out"),
            PyUnicode_InternFromString("_warm")};
  module.attr("current_trace") = shared.current_trace;

  nb::class_<Program>(module, "Program")
      .def("__init__",
           [](Program* made, const dynamic::Definition& definition,
              std::vector<std::size_t> sources, std::string_view strategy, int grain) {
             const Options options{.strategy = strategy_named(strategy), .grain = grain};
             new (made) Program{dynamic::Program(definition, options), std::move(sources)};
           })
      .def("run",
           [](const Program& program, const nb::list& arguments, const nb::list& outputs,
              bool must_wait) { return Operands(arguments, outputs).run(program, must_wait); })
      .def_ro("sources", &Program::sources)
      .def("explain", explain)
      .def("text", [](const Program& program) { return program.program.definition().text(); });

  nb::class_<Dispatcher>(module, "Dispatcher")
      .def(nb::init<std::vector<std::string>, std::string, std::size_t>())
      .def("__call__", [](nb::pointer_and_handle<Dispatcher> self, const nb::args& args,
                          const nb::kwargs& kwargs) { return self.p->call(self.h, args, kwargs); });

  module.def("are_unchanged", are_unchanged);
  module.def("signature", [](const nb::list& arguments) {
    const Operands operands(arguments, nb::list());
    return nb::bytes(operands.signature().data(), operands.signature().size());
  });
}

}  // namespace segfold::python
