// The stand-in driver refuses what a real one would.
#include "src/simulator/stand_in.hpp"
#include "src/toolchain.hpp"
#include "tests/simulator/hand_written.hpp"
#include "tests/support/catch.hpp"

namespace segfold::test {
namespace {

codegen::Launch storing_seven() { return hand_written("if (t == 0) store(data, 7u);", 1, 256); }

std::uint32_t launch(const codegen::Launch& kernel, const codegen::Gpu& card = {}) {
  return run_on_numbers(runtime::simulator_backend(card), executable_of({kernel}), 1)[0];
}

TEST_CASE("the stand-in refuses a launch that does not fit the kernel or the card") {
  codegen::Launch kernel = storing_seven();
  CHECK(launch(kernel) == 7);

  SECTION("entry name") {
    kernel.entry = "by_foot";
    CHECK_THROWS_WITH(launch(kernel), mentions("no entry is named by_foot"));
  }
  SECTION("parameter size") {
    kernel.words.pop_back();
    CHECK_THROWS_WITH(launch(kernel),
                      mentions("32 bytes of parameters for a kernel that takes 40"));
  }
  SECTION("threads") {
    kernel.threads = 257;
    CHECK_THROWS_WITH(launch(kernel), mentions("257 threads exceed the kernel's launch bounds"));
    kernel.threads = 1025;
    CHECK_THROWS_WITH(launch(kernel), mentions("a block of 1025 threads"));
  }
  SECTION("registers") {
    const codegen::Gpu card{.name = "few registers", .registers_per_multiprocessor = 1024};
    CHECK_THROWS_WITH(launch(kernel, card),
                      mentions("registers for each of 256 threads exceed 1024"));
    kernel.threads = 32;
    CHECK(launch(kernel, card) == 7);
  }
  SECTION("shared memory") {
    kernel.shared_bytes = 227 * 1024;
    CHECK(launch(kernel) == 7);
    kernel.shared_bytes += 1;
    CHECK_THROWS_WITH(launch(kernel), mentions("232449 bytes of shared memory exceed"));
  }
  SECTION("grid") {
    kernel.blocks = 0;
    CHECK_THROWS_WITH(launch(kernel), mentions("a grid of 0 blocks"));
    kernel.blocks = (std::int64_t{1} << 32) + 1;
    CHECK_THROWS_WITH(launch(kernel), mentions("more than a GPU can launch"));
  }
  SECTION("an instruction or a modifier that the simulator does not know") {
    CHECK_THROWS_WITH(launch(hand_written("store(data, __match_any_sync(~0u, t));", 1, 32)),
                      mentions("does not know the PTX instruction `match.any.sync.b32`"));
    const std::string saturating = R"(int sum;
      asm("add.sat.s32 %0, %1, %1;" : "=r"(sum) : "r"(t));
      store(data, sum);)";
    CHECK_THROWS_WITH(launch(hand_written(saturating, 1, 1)), mentions("`add.sat.s32`"));
  }
  SECTION("a card that is too old") {
    CHECK_THROWS_WITH(launch(kernel, {.name = "V100", .architecture = 70}),
                      mentions("V100 (simulated) is sm_70"));
  }
  CHECK(launch(storing_seven()) == 7);
}

TEST_CASE("the stand-in needs a context, an opt-in and the right version") {
  const cuda::Driver& driver = simulator::driver();
  const cuda::Context context(driver, simulator::add_device({}));
  const codegen::Launch kernel = storing_seven();
  const std::string image =
      cuda::module_image(runtime::compile_cubin(kernel.source, 90), kernel.source);
  CUdeviceptr address = 0;
  CUmodule module = nullptr;
  CHECK(driver.allocate(&address, 4) == CUDA_ERROR_INVALID_CONTEXT);
  CHECK(driver.load_module(&module, image.c_str()) == CUDA_ERROR_INVALID_CONTEXT);

  CUfunction function = nullptr;
  std::array<std::uint64_t, 5> words{};
  std::size_t bytes = sizeof(words);
  std::array<void*, 5> extra{CU_LAUNCH_PARAM_BUFFER_POINTER, words.data(),
                             CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes, CU_LAUNCH_PARAM_END};
  const auto launch_with = [&](unsigned blocks, unsigned shared_bytes) {
    const CUlaunchConfig config{blocks, 1, 1, 32, 1, 1, shared_bytes, nullptr, nullptr, 0};
    return driver.launch(&config, function, nullptr, extra.data());
  };
  {
    const cuda::ContextScope scope(context);
    REQUIRE(driver.allocate(&address, 4) == CUDA_SUCCESS);
    words[0] = address;
    CHECK(driver.load_module(&module, kernel.source.c_str()) == CUDA_ERROR_INVALID_IMAGE);
    REQUIRE(driver.load_module(&module, image.c_str()) == CUDA_SUCCESS);
    REQUIRE(driver.module_function(&function, module, "by_hand") == CUDA_SUCCESS);
    CHECK(launch_with(1, 48 * 1024) == CUDA_SUCCESS);
    CHECK(launch_with(1, 48 * 1024 + 1) == CUDA_ERROR_INVALID_VALUE);
    CHECK(launch_with(1U << 31, 0) == CUDA_ERROR_INVALID_VALUE);
    CHECK(driver.synchronize_stream(nullptr) == CUDA_SUCCESS);
    // Neither freeing nor unloading waits for a launch.
    CHECK(launch_with(1, 0) == CUDA_SUCCESS);
    CHECK(driver.release(address) == CUDA_SUCCESS);
    CHECK_THROWS_WITH(driver.check(driver.synchronize_stream(nullptr), "it"), mentions("freed"));
    CUmodule second = nullptr;
    CUfunction first = function;
    REQUIRE(driver.load_module(&second, image.c_str()) == CUDA_SUCCESS);
    REQUIRE(driver.module_function(&function, second, "by_hand") == CUDA_SUCCESS);
    CHECK(launch_with(1, 0) == CUDA_SUCCESS);
    CHECK(driver.unload_module(second) == CUDA_SUCCESS);
    CHECK_THROWS_WITH(driver.check(driver.synchronize_stream(nullptr), "it"), mentions("unloaded"));
    function = first;
  }
  CHECK(launch_with(1, 0) == CUDA_ERROR_INVALID_CONTEXT);

  void* found = &found;
  CHECK(simulator::resolve("cuStreamGetCaptureInfo", &found, 13000, 0, nullptr) == CUDA_SUCCESS);
  CHECK(found == nullptr);
}

TEST_CASE("a driver that lacks a function is refused by its name") {
  const auto without_stream_ids = [](const char* symbol, void** function, int version,
                                     cuuint64_t flags, CUdriverProcAddressQueryResult* status) {
    const bool hidden = std::string(symbol) == "cuStreamGetId";
    return simulator::resolve(hidden ? "" : symbol, function, version, flags, status);
  };
  CHECK_THROWS_WITH(cuda::Driver(+without_stream_ids), mentions("has no cuStreamGetId"));
}

}  // namespace
}  // namespace segfold::test
