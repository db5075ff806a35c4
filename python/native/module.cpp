#include "python/native/module.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <boost/algorithm/string/replace.hpp>

#include "ir/fail.hpp"
#include "segfold/cache.hpp"
#include "segfold/threads.hpp"
#include "src/embedder.hpp"

namespace segfold::python {

Type type_named(std::string_view name) {
  for (int type = 0; type < static_cast<int>(Type::record); ++type) {
    if (name_of(static_cast<Type>(type)) == name) return static_cast<Type>(type);
  }
  fail("there is no type {}", name);
}

std::optional<Literal> literal_of(nb::handle number) {
  if (PyFloat_CheckExact(number.ptr())) return Literal::of(PyFloat_AsDouble(number.ptr()));
  if (PyBool_Check(number.ptr())) return Literal::of(number.ptr() == Py_True);
  if (!PyLong_CheckExact(number.ptr())) return std::nullopt;
  if (std::int64_t value = 0; nb::try_cast(number, value)) return Literal::of(value);
  if (std::uint64_t value = 0; nb::try_cast(number, value)) return Literal::of(value);
  fail("an integer does not fit in 64 bits. Write it as a float");
}

namespace {

void translate(const std::exception_ptr& thrown, void* type) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const auto message = boost::replace_all_copy(std::string(error.what()), "sf::", "sf.");
    // A path or a compiler's log need not be UTF-8.
    const nb::object text =
        nb::steal(PyUnicode_DecodeUTF8(message.data(), std::ssize(message), "replace"));
    if (text.is_valid()) PyErr_SetObject(static_cast<PyObject*>(type), text.ptr());
  }
}

}  // namespace
}  // namespace segfold::python

// NOLINTNEXTLINE(readability-identifier-naming,performance-unnecessary-value-param)
NB_MODULE(_core, module) {
  using namespace segfold;
  namespace nb = nanobind;
  // Programs may well live until the interpreter ends.
  nb::set_leak_warnings(false);

  PyObject* error = PyErr_NewExceptionWithDoc(
      "segfold.Error", "Everything that segfold refuses. It stays usable.", nullptr, nullptr);
  module.attr("Error") = nb::handle(error);
  nb::register_exception_translator(python::translate, error);
  module.attr("version") = SEGFOLD_VERSION;

  python::bind_builder(module);
  python::bind_memory(module);
  python::bind_calls(module);
  python::bind_accumulators(module);

  module.def("set_num_threads", set_num_threads, nb::arg("count"),
             "Limits the threads of each call on the CPU. Results do not depend on it.");
  module.def("get_num_threads", get_num_threads, "The most threads that a call on the CPU uses.");
  module.def("release_idle_memory", release_idle_memory, nb::call_guard<nb::gil_scoped_release>(),
             "Gives back the memory and the kernels that segfold keeps for reuse.");
  module.def("set_bundled_tools",
             [](std::vector<std::string> compilers, std::vector<std::string> nvrtcs) {
               runtime::bundled_tools() = {std::move(compilers), std::move(nvrtcs)};
             });
}
