// Any text is either refused with an `Error`, or prints, parses back the same, and can be planned.
#include <fmt/format.h>

#include <array>
#include <cstdlib>
#include <deque>

#include "ir/program.hpp"
#include "segfold/dynamic/program.hpp"

namespace {

using namespace segfold;

/// Plans a call in which every axis has `extent` elements. Planning reads none of them.
void plan(const dynamic::Definition& definition, dynamic::Device device, std::int64_t extent) {
  alignas(256) static const std::array<std::int64_t, 8> memory = {};
  const dynamic::Segments segments = dynamic::Segments::unchecked(
      device.view(Type::i64, memory.data(), std::array{std::ssize(memory)}, false), extent);

  std::deque<dynamic::View> views;
  std::vector<dynamic::Argument> arguments;
  for (const ir::Parameter& parameter : dynamic::Access::program(definition).parameters) {
    if (parameter.is_segments) {
      arguments.emplace_back(segments);
    } else if (parameter.rank == 0 && parameter.element.type != Type::record) {
      arguments.emplace_back(Literal{parameter.element.type, 1});
    } else {
      const std::vector<std::int64_t> extents(parameter.rank, extent);
      views.push_back(device.view(parameter.element, memory.data(), extents, false));
      arguments.emplace_back(views.back());
    }
  }
  dynamic::Program(definition).explain(arguments);
}

/// Whether `action` ended without an `Error`. Any other exception is a finding.
bool is_accepted(auto action) {
  try {
    action();
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  dynamic::Definition definition;
  if (!is_accepted([&] { definition = dynamic::Definition::parse({data, size}); })) return 0;

  const std::string text = definition.text();
  if (dynamic::Definition::parse(text).text() != text) {
    fmt::print(stderr, "This text changes when it is parsed and printed:\n{}", text);
    std::abort();
  }
  const std::int64_t extent = std::array{0, 1, 7, 100}[size % 4];
  is_accepted([&] { plan(definition, dynamic::Device::cpu(), extent); });
  is_accepted([&] { plan(definition, dynamic::Device::simulator(), extent); });
  return 0;
}
