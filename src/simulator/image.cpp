#include <boost/algorithm/string/split.hpp>
#include <boost/algorithm/string/trim.hpp>

#include "codegen/embedded.hpp"
#include "src/simulator/machine.hpp"

namespace segfold::simulator {

std::string Image::describe(int instruction) const {
  constexpr int max_quoted = 5;
  std::vector<std::string> lines;
  boost::split(lines, codegen::self_contained(source), [](char c) { return c == '\n'; });
  const std::string primitives =
      codegen::self_contained(R"(#include "codegen/cuda/primitives/intrinsics.cuh")");
  std::string text;
  int quoted = 0;
  for (int at = module.code[instruction].location; at != ptx::no_location && quoted < max_quoted;
       at = module.locations[at].caller) {
    const auto [number, caller] = module.locations[at];
    if (number < 1 || number > std::ssize(lines)) continue;
    const std::string& line = lines[number - 1];
    // The caller of a primitive says more than its body.
    if (caller != ptx::no_location && primitives.find(line) != std::string::npos) continue;
    text += (quoted++ == 0 ? "`" : ", called from `") + boost::trim_copy(line) + "`";
  }
  return text.empty() ? "an unknown line" : text;
}

}  // namespace segfold::simulator
