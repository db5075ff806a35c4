// Any bytes are either refused with an `Error`, or give an accumulator whose own bytes load again.
// The input has no checksum, since mutation would never find the right one.
#include <cstdlib>

#include "segfold/dynamic/accumulator.hpp"
#include "src/accumulator/stored.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace segfold;
  std::string bytes(data, size);
  runtime::seal(bytes);
  std::optional<dynamic::Accumulator> total;
  try {
    total = dynamic::Accumulator::resume(bytes, dynamic::Device::cpu());
  } catch (const Error&) {
    return 0;
  }
  const std::string saved = total->save();
  if (dynamic::Accumulator::resume(saved, dynamic::Device::cpu()).save() != saved) std::abort();
  return 0;
}
