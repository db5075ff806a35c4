// Both the program and its plugin. Each has a copy of segfold, which must run its own kernels.
#include <dlfcn.h>

#include <segfold/segfold.hpp>

namespace sf = segfold;

extern "C" [[gnu::visibility("default")]] int scaled_sum(int factor) {
  const auto program =
      sf::jit([=](sf::Array<int, 1> xs) { return sf::reduce(xs * factor, sf::add); });
  return program(sf::Device::cpu().upload({1, 2, 3})).item();
}

int main(int count, char** words) {
  void* plugin = count == 2 ? dlopen(words[1], RTLD_NOW) : nullptr;
  if (plugin == nullptr) return 2;
  const auto in_plugin = reinterpret_cast<int (*)(int)>(dlsym(plugin, "scaled_sum"));
  const auto own = sf::jit([](sf::Array<int, 1> xs) { return sf::reduce(xs * 3, sf::add); });
  const auto is_right = [&] { return own(sf::Device::cpu().upload({1, 2, 3})).item() == 18; };
  return is_right() && in_plugin(5) == 30 && is_right() ? 0 : 1;
}
