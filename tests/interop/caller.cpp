#include "tests/interop/caller.hpp"

namespace segfold::test {
namespace {

using cuda::Driver;

template <const Driver& (*original)(), auto function>
void count(Driver& driver) {
  driver.*function = [](auto... arguments) {
    ++calls<function>;
    return (original().*function)(arguments...);
  };
}

template <const Driver& (*original)()>
const Driver& counting() {
  static const Driver driver = [] {
    Driver copy = original();
    count<original, &Driver::allocate>(copy);
    count<original, &Driver::release>(copy);
    count<original, &Driver::load_module>(copy);
    count<original, &Driver::unload_module>(copy);
    count<original, &Driver::launch>(copy);
    count<original, &Driver::synchronize_stream>(copy);
    count<original, &Driver::synchronize_context>(copy);
    return copy;
  }();
  return driver;
}

using Gpu = std::pair<const Driver&, int>;

Gpu plug_in(std::size_t memory_bytes, const codegen::Gpu& model) {
  return {counting<simulator::driver>(), simulator::add_device(model, memory_bytes)};
}

Gpu best_gpu() {
  const Device best = Device::best();
  if (best.is_cpu() || best.name().ends_with(runtime::simulated_suffix))
    return plug_in(Card::default_bytes, Card::tiny());
  return {counting<cuda::system_driver>(), 0};
}

}  // namespace

Card::Card(Gpu gpu)
    : context(gpu.first, gpu.second),
      backend(cuda::open_device(gpu.first, gpu.second)),
      device(dynamic::Device{&backend}) {}

Card::Card() : Card(best_gpu()) {}

Card Card::simulated(std::size_t memory_bytes, const codegen::Gpu& model) {
  return Card(plug_in(memory_bytes, model));
}

void* Card::resolve(const char* symbol, int version) const {
  void* function = nullptr;
  context.driver.resolve(symbol, &function, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, nullptr);
  if (function == nullptr) throw std::runtime_error(std::string("the driver has no ") + symbol);
  return function;
}

std::int64_t Card::too_large_to_keep() const {
  std::size_t bytes = 0;
  context.driver.check(context.driver.device_memory(&bytes, context.device), "cuDeviceTotalMem");
  return static_cast<std::int64_t>(bytes / 30);
}

}  // namespace segfold::test
