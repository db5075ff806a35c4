// Writes the fuzzers' first inputs to the folders `text` and `accumulator`, in the one that is
// named on the command line.
#include <fmt/format.h>

#include "segfold/dynamic/accumulator.hpp"
#include "src/cache/file.hpp"
#include "tests/fuzz/samples.hpp"

int main(int argc, char** argv) {
  using namespace segfold;
  if (argc != 2) return 2;
  const auto samples = test::sample_programs();
  // What comes before the text, in the bytes of an accumulator with no chunks.
  std::string header = dynamic::Accumulator(dynamic::Program(samples.at("sum")), {0}).save();
  header.resize(header.find("segfold 1\n"));
  for (const auto& [name, definition] : samples) {
    if (!runtime::write_file(fmt::format("{}/text/{}", argv[1], name), definition.text()) ||
        !runtime::write_file(fmt::format("{}/accumulator/{}", argv[1], name),
                             header + definition.text()))
      return 1;
  }
}
