// Drivers, cards and NVRTC of different ages.
#if SEGFOLD_HAS_CUDA
#include <dlfcn.h>
#include <fmt/format.h>

#include "src/cache/file.hpp"
#include "src/cuda/device.hpp"
#include "src/simulator/stand_in.hpp"
#include "tests/host/sandbox.hpp"
#include "tests/support/catch.hpp"

namespace segfold::test::host {
namespace {

using dynamic::Device;

constexpr int future_architecture = 990;

int nvrtc_version() {
  return simulator::release_of(runtime::compile_module("", {future_architecture}));
}

/// The last minor release before NVRTC's major one.
int previous_major() { return nvrtc_version() / 1000 * 1000 - 910; }

/// Keeps the library from turning to another NVRTC that the machine may have.
void pin_nvrtc(Sandbox& sandbox) {
  if (!runtime::environment("SEGFOLD_NVRTC").empty()) return;
  sandbox.set("SEGFOLD_NVRTC", fmt::format("libnvrtc.so.{}", nvrtc_version() / 1000));
}

class Posing {
 public:
  explicit Posing(int version) : before_(simulator::pose_as_driver(version)) {}
  Posing(const Posing&) = delete;
  Posing& operator=(const Posing&) = delete;
  ~Posing() { simulator::pose_as_driver(before_); }

 private:
  int before_;
};

Device open_card(int architecture = 90) {
  return {&cuda::open_device(simulator::driver(),
                             simulator::add_device({.architecture = architecture}))};
}

void compile_ahead(const ScaledSum& sum, const std::string& model) {
  const dynamic::View rows =
      Device::cpu().view(Type::i64, nullptr, std::array<std::int64_t, 2>{3, 100}, false);
  sum.program().compile_for(model, std::array{dynamic::Argument(rows)});
}

TEST_CASE_METHOD(Sandbox, "A driver runs the cubins of its major release, and of no later one") {
  const int major = nvrtc_version() / 1000;
  const int older = previous_major();
  pin_nvrtc(*this);
  simulator::driver();
  {
    const Posing first_of_the_release(1000 * major);
    CHECK(ScaledSum(401).is_right(3, 100, open_card()));
  }
  const Posing posing(older);
  const auto needed = mentions(fmt::format("a driver for CUDA {}.0", major));
  const auto found = mentions(fmt::format("this one is for CUDA {}.9", major - 1));
  CHECK_THROWS_WITH(open_card(), needed && found && mentions("cached"));
  std::filesystem::remove_all(cache());
  CHECK_THROWS_WITH(open_card(), needed && found && mentions(fmt::format("NVRTC {}.", major)));
}

TEST_CASE_METHOD(Sandbox, "A card that is newer than NVRTC runs PTX, if its driver is no older") {
  const int version = nvrtc_version();
  pin_nvrtc(*this);
  simulator::driver();
  CHECK(runtime::compile_module("", {future_architecture}).starts_with("//"));
  CHECK_THROWS_WITH(runtime::compile_cubin("", future_architecture), mentions("sm_990"));
  {
    const Posing same_release(version);
    CHECK(ScaledSum(402).is_right(3, 100, open_card(future_architecture)));
  }
  const Posing older(version - 10);
  CHECK_THROWS_WITH(open_card(future_architecture),
                    mentions("a driver for CUDA " + runtime::cuda_release(version)));
}

TEST_CASE("The stand-in refuses the code that a real driver would") {
  const cuda::Driver& driver = simulator::driver();
  const auto load = [&](int compiled_for, int card) {
    const cuda::Context context(driver, simulator::add_device({.architecture = card}));
    const cuda::ContextScope scope(context);
    const std::string image = cuda::module_image(runtime::compile_module("", {compiled_for}), "");
    CUmodule module = nullptr;
    return driver.load_module(&module, image.c_str());
  };
  CHECK(load(80, 86) == CUDA_SUCCESS);
  CHECK(load(86, 80) == CUDA_ERROR_NO_BINARY_FOR_GPU);
  CHECK(load(80, 90) == CUDA_ERROR_NO_BINARY_FOR_GPU);
  CHECK(load(future_architecture, future_architecture) == CUDA_SUCCESS);
  CHECK(load(future_architecture, 80) == CUDA_ERROR_INVALID_PTX);
  const Posing posing(previous_major());
  CHECK(load(80, 80) == CUDA_ERROR_INVALID_IMAGE);
  CHECK(load(future_architecture, future_architecture) == CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
}

// Hidden, because it needs the stand-in libcuda.so.1 first on the library path.
TEST_CASE_METHOD(Sandbox, "The best device is a GPU only if there are kernels for it",
                 "[.][drivers]") {
  const int older = previous_major();
  pin_nvrtc(*this);
  set("SEGFOLD_DEVICE", "");
  const ScaledSum sum(403);
  const auto picks = [&](bool gpu, int driver_version = INT_MAX) {
    return holds_in_child([&] {
      void* pose = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "pose_as_driver");
      reinterpret_cast<int (*)(int)>(pose)(driver_version);
      return Device::best().is_cpu() != gpu && sum.is_right(3, 100, Device::best());
    });
  };
  const std::string nvrtc = runtime::environment("SEGFOLD_NVRTC");

  CHECK(picks(false, older));
  compile_ahead(sum, "A100");
  set("SEGFOLD_NVRTC", root() / "missing");
  CHECK(picks(false));
  set("SEGFOLD_NVRTC", nvrtc);
  CHECK(picks(true));
  // The cache now has this card's kernels.
  set("SEGFOLD_NVRTC", root() / "missing");
  CHECK(picks(true));
  CHECK(picks(false, older));
}

}  // namespace
}  // namespace segfold::test::host
#endif
