#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "segfold/segfold.hpp"
#include "src/cache/cache.hpp"
#include "tests/support/catch.hpp"

namespace segfold::test {
namespace {

struct ProfileFile {
  std::string path =
      std::filesystem::temp_directory_path() / ("segfold-profile-" + std::to_string(getpid()));
  ~ProfileFile() { std::filesystem::remove(path); }

  Profile load(const std::string& text) const {
    std::ofstream(path) << text;
    return Profile::load(path);
  }
};

auto row_sums() {
  return jit([](Array<int, 2> rows) { return segmented_reduce(rows, add); });
}

TEST_CASE("tuning records one of its trials, and a saved profile gives it back") {
  const auto program = row_sums();
  const auto rows = Device::cpu().upload(std::vector<int>(6000, 1), 3, 2000);
  Profile profile;
  const std::vector<Profile::Trial> trials = program.tune(profile, rows);
  REQUIRE(trials.size() >= 3);
  CHECK(trials[0].options == Options{});

  const ProfileFile file;
  profile.save(file.path);
  const Profile loaded = Profile::load(file.path);
  const dynamic::Argument argument = rows.handle();
  const std::optional<Options> best = loaded.find(program.handle(), {&argument, 1});
  REQUIRE(best.has_value());
  CHECK(best == profile.find(program.handle(), {&argument, 1}));
  CHECK(std::ranges::count(trials, *best, &Profile::Trial::options) == 1);
  CHECK(program.tuned(loaded)(rows).to_vector() == std::vector<int>{2000, 2000, 2000});
}

// Users keep such files, so this text must load, and match its program, in every later release.
std::string version_1(const std::string& strategy) {
  return R"({"format": "segfold-profile", "version": 1, "entries": [{"program": "14ee692e411876849e185114d50afd4f", "device": ")" +
         Device::cpu().name() + R"(", "shapes": "2x9000 by 36000,4", "strategy": ")" + strategy +
         R"(", "finish": "automatic", "grain": 0}]})";
}

TEST_CASE("a profile of version 1 applies to its own program and shapes only") {
  const Profile profile = ProfileFile().load("\xef\xbb\xbf" + version_1("many-segment") + "\r\n");
  const auto strategy = [&](const auto& program, int length) {
    return program.tuned(profile)
        .explain(Device::cpu().view(static_cast<int*>(nullptr), 2, length))
        .stages[0]
        .strategy;
  };
  CHECK(strategy(row_sums(), 9000) == Strategy::many_segment);
  CHECK(strategy(row_sums(), 9001) != Strategy::many_segment);
  CHECK(strategy(jit([](Array<int, 2> rows) { return segmented_reduce(rows, maximum); }), 9000) !=
        Strategy::many_segment);
}

// Profiles find programs by such digests, so tracing a reduction differently orphans their entries.
TEST_CASE("the named reductions are traced to the text that stored profiles know") {
  std::string texts;
  const auto add_texts = [&]<class T>(T /*type*/) {
    texts += jit([](Array<T, 1> xs) {
               return tuple(sum(xs), product(xs), min(xs), max(xs), argmin(xs), argmax(xs),
                            mean(xs), variance(xs), logsumexp(xs), any(xs), all(xs));
             }).text();
  };
  std::apply([&](auto... types) { (add_texts(types), ...); },
             std::tuple<std::int8_t, std::uint8_t, std::int16_t, int, std::uint64_t, Half, float,
                        double>());
  CHECK(runtime::digest({texts}) == "89a728db5f1e3dd6989e5e0847bc3c58");
}

TEST_CASE("a bad profile is refused with its cause") {
  const ProfileFile file;
  CHECK_THROWS_WITH(Profile::load(file.path), mentions("No such file"));
  CHECK_THROWS_WITH(file.load("{\n  oops"), mentions("line 2"));
  CHECK_THROWS_WITH(file.load(R"({"format": "segfold-profile", "version": 2})"),
                    mentions("version 2"));
  CHECK_THROWS_WITH(file.load(version_1("fastest")), mentions("strategy \"fastest\" is unknown"));
  CHECK_THROWS_WITH(Profile().save(file.path + "/inside"), mentions("cannot write the profile"));
}

#if SEGFOLD_HAS_CUDA
TEST_CASE("the simulator cannot be tuned") {
  Profile profile;
  CHECK_THROWS_WITH(row_sums().tune(profile, Device::simulator().upload(std::vector<int>{1}, 1, 1)),
                    mentions("mean nothing"));
}
#endif

}  // namespace
}  // namespace segfold::test
