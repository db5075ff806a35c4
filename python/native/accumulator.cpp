// Accumulators. python/segfold/_accumulator.py traces their programs, and keeps threads apart.
#include "segfold/dynamic/accumulator.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "python/native/operands.hpp"
#include "src/accumulator/stored.hpp"
#include "src/signature.hpp"

namespace segfold::python {
namespace {

using dynamic::Accumulator;
using Released = nb::call_guard<nb::gil_scoped_release>;

/// A note is a comment after the program's text, so C++ reads such bytes too.
constexpr std::string_view before_note = "\nend\n# ";

std::string_view view_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

void add(Accumulator& total, const Program& program, const nb::list& chunk, bool must_wait) {
  Operands operands(chunk, nb::list());
  const nb::gil_scoped_release released;
  const Operands::Arguments listed = operands.arguments_for(program);
  const dynamic::Arguments arguments(listed.data(), listed.size());
  total.add(arguments);
  if (must_wait) runtime::device_of(arguments, {}).synchronize();
}

std::vector<dynamic::Buffer> result(const Accumulator& total) {
  std::vector<dynamic::Buffer> results;
  for (const dynamic::LazyBuffer& lazy : total.result())
    results.push_back({lazy.view(), lazy.room.owner});
  // Nobody else would ask for the errors of the chunks.
  results[0].view.device.synchronize();
  return results;
}

nb::bytes save(const Accumulator& total, std::string_view note) {
  std::string bytes;
  {
    const nb::gil_scoped_release released;
    bytes = total.save();
    if (!note.empty()) {
      bytes.resize(bytes.size() - sizeof(std::int64_t));
      runtime::seal(bytes.append("# ").append(note).append("\n"));
    }
  }
  return nb::bytes(bytes.data(), bytes.size());
}

nb::bytes note_in(const nb::bytes& bytes) {
  const std::string_view text = runtime::read_stored(view_of(bytes)).text;
  const std::size_t start = text.rfind(before_note);
  const std::string_view note = start == text.npos ? "" : text.substr(start + before_note.size());
  return nb::bytes(note.data(), note.size());
}

}  // namespace

void bind_accumulators(nb::module_& module) {
  nb::class_<Accumulator>(module, "Accumulator")
      .def("__init__",
           [](Accumulator* made, const Program& program, std::vector<int> chunked) {
             new (made) Accumulator(program.program, std::move(chunked));
           })
      .def_static("resume",
                  [](const nb::bytes& bytes) {
                    return Accumulator::resume(view_of(bytes), dynamic::Device::cpu());
                  })
      .def_static("note_in", note_in)
      .def("copy", [](const Accumulator& total) { return total; })
      .def("add", add)
      .def("merge", &Accumulator::merge, Released())
      .def("result", result, Released())
      .def("save", save)
      .def("load", [](Accumulator& total, const nb::bytes& bytes, bool on_host) {
        const std::string_view view = view_of(bytes);
        const nb::gil_scoped_release released;
        total.load(view, on_host ? std::optional(dynamic::Device::cpu()) : std::nullopt);
      });
}

}  // namespace segfold::python
