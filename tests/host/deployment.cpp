// Whole programs on machines that lack a compiler, and with names that look like code.
#include <sys/stat.h>

#include "codegen/target.hpp"
#include "ir/program.hpp"
#include "segfold/segfold.hpp"
#include "src/backend.hpp"
#include "src/cache/file.hpp"
#include "tests/host/sandbox.hpp"
#include "tests/support/catch.hpp"

namespace segfold::test::host {
namespace {

namespace fs = std::filesystem;
using dynamic::Device;

/// The shape that `ScaledSum::is_right` uses by default, with no memory behind it.
std::array<dynamic::Argument, 1> shape_only() {
  static const dynamic::View rows =
      Device::cpu().view(Type::i64, nullptr, std::array<std::int64_t, 2>{3, 100}, false);
  return {rows};
}

TEST_CASE_METHOD(Sandbox,
                 "With no host compiler a call fails, and the next works once there is one") {
  const ScaledSum sum(201);
  set("SEGFOLD_CXX", root() / "missing");
  CHECK_THROWS_WITH(sum.is_right(), mentions("no host compiler") && mentions("SEGFOLD_CXX"));
  wrap_compiler("");
  CHECK(sum.is_right());
}

TEST_CASE_METHOD(Sandbox,
                 "A program compiled ahead of time runs from a copied cache, with no compiler") {
  REQUIRE(holds_in_child([&] {
    umask(002);
    fs::create_directory(cache());
    ScaledSum(202).program().compile(shape_only());
    return true;
  }));
  std::filesystem::copy(cache(), root() / "deployed");
  std::filesystem::remove_all(cache());
  set("SEGFOLD_CACHE_DIR", root() / "deployed");
  hide_compilers();
  CHECK(ScaledSum(202).is_right(3, 100));
  CHECK_THROWS_WITH(ScaledSum(203).is_right(3, 100), mentions("not in the cache"));
}

TEST_CASE_METHOD(Sandbox, "When the cache has a kernel that it cannot use, the error says why") {
  REQUIRE(holds_in_child([] { return ScaledSum(207).is_right(); }));
  const fs::path entry = files_in(cache()).at(0);
  hide_compilers();
  const ScaledSum sum(207);

  fs::permissions(cache(), fs::perms(0775));
  CHECK_THROWS_WITH(sum.is_right(), mentions(cache().string() + ", whose mode is 775"));
  fs::permissions(cache(), fs::perms(0755));
  fs::permissions(entry, fs::perms(0664));
  CHECK_THROWS_WITH(sum.is_right(), mentions(entry.string() + ", whose mode is 664"));
  fs::permissions(entry, fs::perms(0644));
  fs::resize_file(entry, 10);
  CHECK_THROWS_WITH(sum.is_right(), mentions("is damaged"));
  set("SEGFOLD_CACHE_DIR", entry);
  CHECK_THROWS_WITH(sum.is_right(), mentions("Not a directory"));
}

TEST_CASE("A GPU model is a name, or an architecture and its multiprocessors") {
  const codegen::Gpu turing = codegen::gpu_model("T4");
  CHECK(turing.architecture == 75);
  CHECK(turing.shared_bytes_per_block == 65536);
  const codegen::Gpu blackwell = codegen::gpu_model("sm_120:188");
  CHECK(blackwell.architecture == 120);
  CHECK(blackwell.multiprocessors == 188);
  CHECK(blackwell.threads_per_multiprocessor == 1536);
  for (const char* name : {"", "h100", "sm_86", "sm_86:", "sm_86:0", "sm_86:7x", "sm_70:80"})
    CHECK_THROWS_WITH(codegen::gpu_model(name), mentions("RTX-5090") && mentions("sm_86:72"));
}

#if SEGFOLD_HAS_CUDA
TEST_CASE_METHOD(Sandbox,
                 "A GPU runs kernels that were compiled for its model elsewhere, with no NVRTC") {
  const std::string model = GENERATE("T4", "RTX-3090", "H100", "sm_120:4");
  REQUIRE(holds_in_child([&] {
    ScaledSum(204).program().compile_for(model, shape_only());
    return true;
  }));
  set("SEGFOLD_NVRTC", root() / "missing");
  const Device card{&runtime::simulator_backend(codegen::gpu_model(model))};
  CHECK(ScaledSum(204).is_right(3, 100, card));
  CHECK_THROWS_WITH(ScaledSum(205).is_right(3, 100, card), mentions("no NVRTC"));
}

TEST_CASE_METHOD(Sandbox, "Compiling for a GPU model includes the kernels that make Segments") {
  const auto sums =
      jit([](Array<int, 1> xs, Segments runs) { return segmented_reduce(xs, runs, add); });
  const std::vector values{1, 2, 3, 4};
  const auto made_on = [](const segfold::Device& device) {
    return std::array{
        device.segments(device.upload({0, 1, 4})),
        device.segments_from_lengths(device.upload({1L, 3L})),
        device.segments_from_sorted_keys(device.upload<std::uint8_t>({5, 6, 6, 6})).segments};
  };
  const auto cpu = segfold::Device::cpu();
  for (const Segments& runs : made_on(cpu)) sums.compile_for("L4", cpu.upload(values), runs);

  set("SEGFOLD_NVRTC", root() / "missing");
  const segfold::Device card({&runtime::simulator_backend(codegen::gpu_model("L4"))});
  for (const Segments& runs : made_on(card)) {
    CHECK(sums(card.upload(values), runs).to_vector() == std::vector{1, 9});
  }
}

TEST_CASE_METHOD(Sandbox, "Compiling for a GPU model fails if the cache cannot keep the result") {
  fs::create_directory(cache());
  fs::permissions(cache(), fs::perms::all);
  CHECK_THROWS_WITH(ScaledSum(204).program().compile_for("H100", shape_only()),
                    mentions("cannot be kept") && mentions("whose mode is 777"));
}
#endif

TEST_CASE_METHOD(Sandbox, "Names never reach generated code or a command line") {
  const std::string name = std::string("canary\"; */ \\\n#error $(canary) {} %s\r") + '\0' + "é";
  const ScaledSum sum(206, name);
  wrap_compiler("echo \"$@\" >> commands");
  set("SEGFOLD_DUMP_DIR", root() / "dump");
  CHECK(sum.is_right());
  if (SEGFOLD_HAS_CUDA) sum.program().compile_for("H100", shape_only());

  std::vector<std::filesystem::path> files = files_in(root() / "dump");
  REQUIRE(files.size() == 1 + SEGFOLD_HAS_CUDA);
  files.push_back(root() / "commands");
  for (const auto& file : files) CHECK_THAT(runtime::read_file(file).value(), !mentions("canary"));

  const auto parsed = dynamic::Definition::parse(sum.program().definition().text());
  CHECK(dynamic::Access::program(parsed).parameters.at(0).name == name);
}

}  // namespace
}  // namespace segfold::test::host
