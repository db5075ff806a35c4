#include <unistd.h>

#include <boost/algorithm/string/replace.hpp>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "segfold/segfold.hpp"
#include "src/cache/cache.hpp"
#include "src/cache/file.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/planning.hpp"
#include "tests/support/reference.hpp"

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

std::string row_sums_digest() { return runtime::digest({row_sums().text()}); }

std::string version_1(const std::string& strategy) {
  return R"({"format": "segfold-profile", "version": 1, "entries": [{"program": ")" +
         row_sums_digest() + R"(", "device": ")" + Device::cpu().name() +
         R"(", "shapes": "2x9000 by 36000,4", "strategy": ")" + strategy +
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

TEST_CASE("a plan says whether a profile's entry was used") {
  const Profile profile = ProfileFile().load(version_1("many-segment"));
  const auto check = [](const auto& program, int length, Plan::Tuning tuning, const char* words) {
    const Plan plan = program.explain(Device::cpu().view(static_cast<int*>(nullptr), 2, length));
    CHECK(plan.tuning == tuning);
    CHECK_THAT((std::ostringstream() << plan).str(), mentions(words));
  };
  check(row_sums(), 9000, Plan::Tuning::none, "temporaries\nstage 1");
  check(row_sums().tuned(profile), 9000, Plan::Tuning::used, "profile: its entry");
  check(row_sums().tuned(profile), 9001, Plan::Tuning::missed, "profile: not used");
}

TEST_CASE("an entry's shapes are a size class of their own") {
  PlanningBackend backend(Device::cpu().handle().backend->target());
  runtime::ProgramState state(row_sums().handle().definition(), {},
                              ProfileFile().load(version_1("many-segment")));
  const std::vector<int> memory(1);
  for (const int length : {9008, 9000, 9016, 9024}) {
    const auto rows = Device::cpu().view(memory.data(), 2, length);
    const dynamic::Argument argument = rows.handle();
    CHECK(backend.difference_from_fresh(state, {&argument, 1}) == "");
  }
  CHECK(backend.loads() == 2);
}

// Commit c395660 wrote the files in stored/, from `text()` and from `tune`. Never write them again.
const std::string stored = SEGFOLD_STORED_DIR "/statistics";

TEST_CASE("a stored program opens whole, and runs") {
  const std::string text = runtime::read_file(stored + ".segfold").value();
  const dynamic::Program program(dynamic::Definition::parse(text));
  CHECK(program.definition().text() == text);
  for (const Device& device : devices()) {
    CAPTURE(device);
    const auto rows = device.upload<float>({1, 3, 5, 7, 4, 4, 0, 0}, 2, 4);
    const auto runs = device.segments(device.upload({0, 1, 4}));
    const auto keys = device.upload({1, 0, 0, 1});
    std::vector<Numbers> results;
    for (const dynamic::Buffer& result :
         program({rows.handle(), runs.handle(), keys.handle(), Literal::of(2.0F)}))
      results.push_back(numbers_of(result.view));
    // Variances and argmax of rows; ragged means and keyed products of the first row, scaled.
    CHECK(results == std::vector<Numbers>{{5, 4}, {3, 0}, {2, 10}, {60, 28}});
  }
}

TEST_CASE("a stored profile opens whole, and applies to the stored program") {
  const std::string text = runtime::read_file(stored + ".profile.json").value();
  const ProfileFile file;
  Profile::load(stored + ".profile.json").save(file.path);
  CHECK(runtime::read_file(file.path) == text);

  const Device device = Device::cpu();
  const Profile profile = file.load(boost::replace_all_copy(text, "AMD EPYC", device.name()));
  const dynamic::Program program(
      dynamic::Definition::parse(runtime::read_file(stored + ".segfold").value()));
  const auto rows = device.empty<float>(3000, 200);
  const auto runs = device.segments(device.upload({0, 1, 200}));
  const auto keys = device.empty<int>(200);
  const std::vector<dynamic::Argument> call{rows.handle(), runs.handle(), keys.handle(),
                                            Literal::of(1.0F)};
  CHECK(profile.find(program, call) == Options{.strategy = Strategy::many_segment, .grain = 1});
  const Plan plan = program.tuned(profile).explain(call);
  CHECK(plan.tuning == Plan::Tuning::used);
  CHECK(plan.stages[0].strategy == Strategy::many_segment);
  CHECK(program.explain(call).stages[0].strategy != Strategy::many_segment);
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
