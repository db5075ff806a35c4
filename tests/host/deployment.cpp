// Whole programs on machines that lack a compiler, and with names that look like code.
#include "ir/program.hpp"
#include "src/cache/file.hpp"
#include "tests/host/sandbox.hpp"
#include "tests/support/catch.hpp"

namespace segfold::test::host {
namespace {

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
  REQUIRE(holds_in_child([] {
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

#if SEGFOLD_HAS_CUDA
TEST_CASE_METHOD(Sandbox,
                 "A GPU runs kernels that were compiled for its model elsewhere, with no NVRTC") {
  REQUIRE(holds_in_child([] {
    ScaledSum(204).program().compile_for("H100", shape_only());
    return true;
  }));
  set("SEGFOLD_NVRTC", root() / "missing");
  CHECK(ScaledSum(204).is_right(3, 100, Device::simulator()));
  CHECK_THROWS_WITH(ScaledSum(205).is_right(3, 100, Device::simulator()), mentions("no NVRTC"));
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
