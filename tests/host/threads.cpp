#include <algorithm>
#include <chrono>
#include <future>
#include <latch>

#include "segfold/cache.hpp"
#include "src/cache/file.hpp"
#include "tests/host/sandbox.hpp"
#include "tests/support/catch.hpp"

namespace segfold::test::host {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr int crowd = 8;

/// Starts `check(0)` to `check(crowd - 1)` together.
bool holds_in_threads(const std::function<bool(int)>& check) {
  std::latch start(crowd);
  std::vector<std::future<bool>> answers(crowd);
  for (int thread = 0; thread < crowd; ++thread) {
    answers[thread] = std::async(std::launch::async, [&, thread] {
      start.arrive_and_wait();
      return check(thread);
    });
  }
  return std::all_of(answers.begin(), answers.end(), [](auto& answer) { return answer.get(); });
}

/// Keeps a call of `sum` inside the compiler for as long as it lives.
class StalledCompilation {
 public:
  StalledCompilation(Sandbox& sandbox, const ScaledSum& sum) : root_(sandbox.root()) {
    sandbox.wrap_compiler("if mkdir stalled; then while [ -d stalled ]; do sleep 0.01; done; fi");
    answer_ = std::async(std::launch::async, [&sum] { return sum.is_right(); });
    while (is_running() && !fs::exists(root_ / "stalled")) continue;
  }
  ~StalledCompilation() { fs::remove(root_ / "stalled"); }

  bool is_running() const { return answer_.wait_for(1ms) == std::future_status::timeout; }
  bool finish() {
    fs::remove(root_ / "stalled");
    return answer_.get();
  }

 private:
  fs::path root_;
  std::future<bool> answer_;
};

TEST_CASE_METHOD(Sandbox, "8 threads on a cold cache compile a kernel once", "[threads]") {
  const ScaledSum sum(101);
  const std::int64_t misses = cache_status().misses;
  CHECK(holds_in_threads([&](int) { return sum.is_right(); }));
  CHECK(cache_status().misses - misses == 1);
}

TEST_CASE("One program serves many threads and shapes at once", "[threads]") {
  const ScaledSum sum(102);
  CHECK(holds_in_threads([&](int thread) {
    for (int call = 0; call < 100; ++call) {
      const std::int64_t length = call % 25 == 0 ? 200'000 : 1000 + thread + call % 7;
      if (!sum.is_right(1 + call % 3, length)) return false;
    }
    return true;
  }));
}

TEST_CASE("Threads trace and parse programs at once", "[threads]") {
  CHECK(holds_in_threads([](int thread) {
    const std::string text = ScaledSum(thread).program().definition().text();
    return dynamic::Definition::parse(text).text() == text;
  }));
}

TEST_CASE_METHOD(Sandbox, "A compilation blocks only those who need its kernel", "[threads]") {
  const ScaledSum sum(103);
  REQUIRE(sum.is_right(1000, 2));
  StalledCompilation compilation(*this, sum);
  CHECK(sum.is_right(1000, 2));
  CHECK(ScaledSum(104).is_right());
  CHECK(compilation.is_running());
  CHECK(compilation.finish());
}

TEST_CASE_METHOD(Sandbox, "8 processes of 8 threads share a cold cache, and then a damaged one") {
  const ScaledSum sum(105);
  std::vector<pid_t> children(crowd);
  for (pid_t& child : children) {
    child = start_child([&] { return holds_in_threads([&](int) { return sum.is_right(); }); });
  }
  for (const pid_t child : children) CHECK(succeeds(child));
  const std::vector<fs::path> entries = files_in(cache());
  REQUIRE(entries.size() == 1);

  const auto runs_with_misses = [&, before = cache_status().misses](int count) {
    return holds_in_child(
        [&] { return sum.is_right() && cache_status().misses - before == count; });
  };
  CHECK(runs_with_misses(0));
  fs::resize_file(entries[0], fs::file_size(entries[0]) / 2);
  CHECK(runs_with_misses(1));
  CHECK(runs_with_misses(0));
}

TEST_CASE("CPU work finishes in each of 500 forked children") {
  const ScaledSum sum(102);
  // Large enough to be spread over threads, which are still busy when the parent forks.
  const auto work = [&] { return sum.is_right(2, 200'000); };
  for (int child = 0; child < 500; ++child) {
    REQUIRE(work());
    REQUIRE(holds_in_child(work));
  }
}

TEST_CASE_METHOD(Sandbox, "A child forked during a compilation compiles that kernel itself") {
  const ScaledSum sum(106);
  StalledCompilation compilation(*this, sum);
  CHECK(holds_in_child([&] { return sum.is_right(); }));
  CHECK(compilation.finish());
}

}  // namespace
}  // namespace segfold::test::host
