// Calls from destructors and exit handlers that were set up before the library's first use, and so
// run after whatever it destroys. They outlive any test framework, so this is a program of its own.
#include <cstdio>
#include <cstdlib>
#include <segfold/segfold.hpp>
#include <thread>
#include <vector>

namespace sf = segfold;

namespace {

/// Each factor makes a kernel of its own, and each call has a new shape.
void check_sums(const char* place, int factor) {
  const auto sums =
      sf::jit([&](sf::Array<int, 2> rows) { return sf::segmented_reduce(rows * factor, sf::add); });
  // The most rows keep the CPU's workers busy too.
  for (const int count : {40, 41, 42, sf::Device::best().is_cpu() ? 1 << 18 : 43}) {
    const auto ones = sf::Device::best().upload(std::vector<int>(count * 4, 1), count, 4);
    if (sums(ones).to_vector() == std::vector<int>(count, 4 * factor)) continue;
    std::fprintf(stderr, "wrong sums of %d rows in %s\n", count, place);
    std::_Exit(1);
  }
  std::printf("right in %s\n", place);
}

struct LateCall {
  const char* place;
  int factor;

  ~LateCall() { check_sums(place, factor); }
};

const LateCall last{"a static destructor", 2};

void use_on_this_thread() {
  thread_local const LateCall call{"a thread-local destructor", 3};
  check_sums("a running thread", 3);
}

}  // namespace

int main() {
  std::atexit([] { check_sums("an exit handler", 5); });
  std::thread(use_on_this_thread).join();
  use_on_this_thread();
}
