// Writes the fuzzer's first inputs to the folder that is named on the command line.
#include <fmt/format.h>

#include "src/cache/file.hpp"
#include "tests/fuzz/samples.hpp"

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  for (const auto& [name, definition] : segfold::test::sample_programs()) {
    if (!segfold::runtime::write_file(fmt::format("{}/{}", argv[1], name), definition.text())) {
      return 1;
    }
  }
}
