#include "segfold/cache.hpp"

#include <sys/resource.h>

#include <chrono>
#include <csignal>

#include "src/cache/cache.hpp"
#include "src/cache/file.hpp"
#include "tests/host/sandbox.hpp"
#include "tests/support/catch.hpp"

namespace segfold::test::host {
namespace {

namespace fs = std::filesystem;

std::string code_for(const std::string& recipe) { return recipe + std::string(1000, '.'); }

/// Asks the cache for `recipe`, and says whether it had it. A wrong answer throws.
bool is_hit(const std::string& recipe, const std::optional<std::string>& compiler = "one") {
  bool compiled = false;
  const std::string code = runtime::cached({runtime::digest({recipe}), compiler}, [&](const auto&) {
    compiled = true;
    return code_for(recipe);
  });
  if (code != code_for(recipe)) throw std::logic_error("the cache gave the wrong code");
  return !compiled;
}

fs::path entry_for(const Sandbox& sandbox, const std::string& recipe) {
  for (const fs::path& file : files_in(sandbox.cache())) {
    if (file.filename().string().starts_with(runtime::digest({recipe}))) return file;
  }
  throw std::logic_error("no entry for " + recipe);
}

TEST_CASE_METHOD(Sandbox, "The cache counts hits and misses, in a private folder") {
  const CacheStatus before = cache_status();
  CHECK_FALSE(is_hit("a"));
  CHECK(is_hit("a"));
  CHECK(is_hit("a"));
  const CacheStatus after = cache_status();
  CHECK(after.hits - before.hits == 2);
  CHECK(after.misses - before.misses == 1);
  CHECK(after.folder == cache());
  CHECK(after.problem.empty());
  CHECK(fs::status(cache()).permissions() == fs::perms::owner_all);
}

TEST_CASE_METHOD(Sandbox, "The default folder belongs to the user") {
  set("SEGFOLD_CACHE_DIR", "");
  set("XDG_CACHE_HOME", root() / "xdg");
  set("HOME", root() / "home");
  CHECK(cache_status().folder == root() / "xdg/segfold");
  set("XDG_CACHE_HOME", "");
  CHECK(cache_status().folder == root() / "home/.cache/segfold");
  set("HOME", "");
  CHECK_THAT(cache_status().problem, mentions("SEGFOLD_CACHE_DIR"));
  CHECK_FALSE(is_hit("a"));
}

TEST_CASE_METHOD(Sandbox, "Each compiler has its own entries, and a machine with none takes any") {
  CHECK_FALSE(is_hit("a", "one"));
  CHECK_FALSE(is_hit("a", "two"));
  CHECK(is_hit("a", "one"));
  CHECK(is_hit("a", std::nullopt));
  CHECK_FALSE(is_hit("b", std::nullopt));
  CHECK(runtime::digest({"ab", "c"}) != runtime::digest({"a", "bc"}));
}

TEST_CASE_METHOD(Sandbox, "A damaged entry is rebuilt") {
  REQUIRE_FALSE(is_hit("a"));
  REQUIRE_FALSE(is_hit("b"));
  const fs::path entry = entry_for(*this, "a");
  const std::string whole = runtime::read_file(entry).value();

  std::vector<std::string> damaged = {whole + '\0', *runtime::read_file(entry_for(*this, "b"))};
  for (const std::size_t at : {0UL, 1UL, 31UL, 32UL, whole.size() / 2, whole.size() - 1}) {
    damaged.push_back(whole.substr(0, at));
    damaged.emplace_back(whole)[at] ^= 1;
  }
  for (const std::string& bytes : damaged) {
    REQUIRE(runtime::write_file(entry, bytes));
    CHECK_FALSE(is_hit("a", std::nullopt));
    CHECK_FALSE(is_hit("a"));
    CHECK(is_hit("a"));
  }
}

TEST_CASE_METHOD(Sandbox, "A process killed while it writes an entry does no harm") {
  CHECK_FALSE(holds_in_child([] {
    const rlimit none = {0, 0};
    const rlimit half = {500, 500};
    setrlimit(RLIMIT_CORE, &none);
    setrlimit(RLIMIT_FSIZE, &half);
    return !is_hit("a");
  }));
  REQUIRE(files_in(cache()).size() == 1);
  CHECK(fs::file_size(files_in(cache())[0]) == 500);
  CHECK_FALSE(is_hit("a", std::nullopt));
  CHECK_FALSE(is_hit("a"));
  CHECK(is_hit("a"));

  set("SEGFOLD_CACHE_BYTES", "0");
  CHECK_FALSE(is_hit("b"));
  CHECK(files_in(cache()).empty());
}

TEST_CASE_METHOD(Sandbox, "A full disk only costs time") {
  CHECK(holds_in_child([] {
    const rlimit half = {500, 500};
    std::signal(SIGXFSZ, SIG_IGN);
    return setrlimit(RLIMIT_FSIZE, &half) == 0 && !is_hit("a") && !is_hit("a");
  }));
  CHECK(files_in(cache()).empty());
}

constexpr uid_t nobody = 65534;

TEST_CASE_METHOD(Sandbox, "A read-only folder is read, and only costs time") {
  REQUIRE_FALSE(is_hit("a"));
  fs::permissions(root(), fs::perms(0755));
  fs::permissions(entry_for(*this, "a"), fs::perms(0444));
  fs::permissions(cache(), fs::perms(0555));
  CHECK(holds_in_child([] {
    if (geteuid() == 0 && setuid(nobody) != 0) return false;  // root can write anywhere
    return is_hit("a") && !is_hit("b") && !is_hit("b");
  }));
  CHECK(files_in(cache()).size() == 1);
}

TEST_CASE_METHOD(Sandbox, "A folder that cannot be made only costs time") {
  REQUIRE(runtime::write_file(cache(), "a file"));
  CHECK_FALSE(is_hit("a"));
  CHECK_THAT(cache_status().problem, mentions("Not a directory"));
}

TEST_CASE_METHOD(Sandbox, "What other users can write is never loaded") {
  REQUIRE_FALSE(is_hit("a"));
  for (const int mode : {0707, 0770, 01777}) {
    fs::permissions(cache(), fs::perms(mode));
    CHECK_FALSE(is_hit("a"));
    CHECK_FALSE(is_hit("a", std::nullopt));
    CHECK_FALSE(is_hit("b"));
    CHECK(cache_status().folder.empty());
    CHECK_THAT(cache_status().problem, mentions("other users can write"));
  }
  CHECK(files_in(cache()).size() == 1);
  fs::permissions(cache(), fs::perms::owner_all);
  CHECK(is_hit("a"));

  fs::permissions(entry_for(*this, "a"), fs::perms(0666));
  CHECK_FALSE(is_hit("a"));
  if (geteuid() == 0) {  // only root can give a folder away
    REQUIRE(chown(cache().c_str(), nobody, nobody) == 0);
    CHECK_FALSE(is_hit("a"));
  }
}

TEST_CASE_METHOD(Sandbox, "A new folder is closed to its group, unless it was set up for sharing") {
  const auto [before, after] =
      GENERATE(table<int, int>({{0775, 0755}, {02770, 02750}, {0777, 0777}, {01770, 01770}}));
  fs::create_directory(cache());
  fs::permissions(cache(), fs::perms(before));
  CHECK_FALSE(is_hit("a"));
  CHECK(fs::status(cache()).permissions() == fs::perms(after));
  CHECK(is_hit("a") == (after != before));
}

TEST_CASE_METHOD(Sandbox,
                 "The size cap removes the least recently used entries, and nothing else") {
  set("SEGFOLD_CACHE_BYTES", "3500");
  auto time = fs::file_time_type::clock::now() - std::chrono::hours(10);
  for (const char* recipe : {"a", "b", "c"}) {
    REQUIRE_FALSE(is_hit(recipe));
    fs::last_write_time(entry_for(*this, recipe), time += std::chrono::hours(1));
  }
  REQUIRE(runtime::write_file(cache() / "notes.txt", std::string(9000, '.')));
  CHECK(is_hit("a"));
  CHECK_FALSE(is_hit("d"));

  CHECK(fs::exists(cache() / "notes.txt"));
  for (const char* recipe : {"a", "c", "d"}) CHECK(is_hit(recipe));
  CHECK_FALSE(is_hit("b"));

  set("SEGFOLD_CACHE_BYTES", "1G");
  CHECK_THROWS_WITH(is_hit("a"), mentions("SEGFOLD_CACHE_BYTES is '1G'"));
}

}  // namespace
}  // namespace segfold::test::host
