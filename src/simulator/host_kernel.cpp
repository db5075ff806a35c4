#include "src/simulator/host_kernel.hpp"

#include <fmt/format.h>

#include <boost/algorithm/string/trim.hpp>
#include <sstream>
#include <utility>

#include "codegen/embedded.hpp"
#include "src/toolchain.hpp"

namespace segfold::simulator {
namespace {

std::string with_checks(const HostKernel& kernel) {
  return fmt::format(R"(#include "src/simulator/kernels/checked.hpp"
{}
extern "C" __attribute__((visibility("default")))
void simulate(sf::simulated::Machine* machine, const void* parameters) {{
  using namespace sf;
  simulated::enter(machine, {}, parameters);
}}
)",
                     kernel.source, kernel.name);
}

}  // namespace

HostKernel::HostKernel(std::string name, std::string source)
    : name(std::move(name)), source(std::move(source)) {
  // Kernels spend their time in the checks, and most run briefly: -Og is the quickest overall.
  entry = reinterpret_cast<sf::simulated::Entry>(runtime::compile_and_load(
      with_checks(*this), {"-Og", "-w", "-fno-strict-aliasing", "-fvisibility=hidden"},
      "simulate"));
}

std::string HostKernel::line(int number) const {
  std::istringstream lines(codegen::self_contained(with_checks(*this)));
  std::string text;
  for (int i = 0; i < number; ++i) std::getline(lines, text);
  return boost::algorithm::trim_copy(text);
}

}  // namespace segfold::simulator
