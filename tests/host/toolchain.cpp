#include "src/toolchain.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <csignal>

#include "segfold/cache.hpp"
#include "src/cache/file.hpp"
#include "tests/host/sandbox.hpp"
#include "tests/support/catch.hpp"

namespace segfold::test::host {
namespace {

namespace fs = std::filesystem;

int evaluate(const std::string& expression, const std::vector<std::string>& options = {}) {
  const std::string source = fmt::format(
      "#include \"codegen/common/kernels/types.hpp\"\n"
      "extern \"C\" sf::i32 answer() {{ return {}; }}",
      expression);
  return reinterpret_cast<int (*)()>(runtime::compile_and_load(source, options, "answer").get())();
}

TEST_CASE_METHOD(Sandbox, "The source, the options and the compiler are all in the key") {
  const auto misses = [before = cache_status().misses] { return cache_status().misses - before; };
  wrap_compiler("");
  CHECK(evaluate("N", {"-DN=1"}) == 1);
  CHECK(evaluate("N", {"-DN=1"}) == 1);
  CHECK(misses() == 1);
  CHECK(evaluate("N", {"-DN=2"}) == 2);
  CHECK(evaluate("-N", {"-DN=2"}) == -2);
  CHECK(misses() == 3);
  wrap_compiler("# a new version");
  CHECK(evaluate("N", {"-DN=1"}) == 1);
  CHECK(misses() == 4);
}

TEST_CASE_METHOD(Sandbox, "A hit starts no process, and a kernel holds no descriptor") {
  wrap_compiler("echo >> runs");
  const std::size_t descriptors = files_in("/proc/self/fd").size();
  for (int i = 0; i < 20; ++i) CHECK(evaluate(std::to_string(i % 2)) == i % 2);
  CHECK(fs::file_size(root() / "runs") == 2);
  CHECK(files_in("/proc/self/fd").size() == descriptors);
}

TEST_CASE_METHOD(Sandbox, "A failed compilation shows the compiler's message and leaves nothing") {
  fs::create_directory(root() / "temporary");
  set("TMPDIR", root() / "temporary");
  CHECK_THROWS_WITH(evaluate("no_such_name"), mentions("no_such_name"));
  wrap_compiler("kill -KILL $$");
  CHECK_THROWS_WITH(evaluate("1"), mentions("could not compile"));
  CHECK(files_in(cache()).empty());
  CHECK(files_in(root() / "temporary").empty());
}

TEST_CASE_METHOD(Sandbox, "The compiler gets none of the host's descriptors") {
  REQUIRE(runtime::write_file(root() / "secret", "text"));
  wrap_compiler("ls -l /proc/self/fd/ > open");
  CHECK(holds_in_child([&] {
    const int inheritable = open((root() / "secret").c_str(), O_RDONLY);
    return dup2(inheritable, STDIN_FILENO) == STDIN_FILENO && evaluate("7") == 7;
  }));
  CHECK_THAT(runtime::read_file(root() / "open").value(),
             mentions("0 -> /dev/null") && !mentions("secret"));
}

TEST_CASE_METHOD(Sandbox,
                 "A compiler that hangs is stopped with its children, and leaves nothing") {
  const fs::path temporary = root() / "temporary";
  fs::create_directory(temporary);
  set("TMPDIR", temporary);
  REQUIRE(mkfifo((root() / "alive").c_str(), 0600) == 0);
  wrap_compiler("touch \"$TMPDIR/half-done\"; trap '' TERM; sleep 1000 > alive & wait");

  // Reading the pipe waits for the compiler's child to end.
  SECTION("at the time limit") {
    set("SEGFOLD_CXX_SECONDS", "1");
    const runtime::File child(open((root() / "alive").c_str(), O_RDONLY | O_NONBLOCK));
    CHECK_THROWS_WITH(evaluate("7"), mentions("within 1 s") && mentions("SEGFOLD_CXX_SECONDS"));
    fcntl(child.descriptor(), F_SETFL, 0);
    CHECK(child.read() == "");
  }
  SECTION("when the host is killed") {
    const pid_t host = start_child([] { return evaluate("7") == 7; });
    const runtime::File child(open((root() / "alive").c_str(), O_RDONLY));  // once it has started
    kill(host, SIGKILL);
    CHECK_FALSE(succeeds(host));
    CHECK(child.read() == "");
  }
  CHECK(files_in(temporary).empty());
}

TEST_CASE_METHOD(Sandbox, "Compiling works when the host program ignores SIGCHLD") {
  CHECK(holds_in_child([] {
    std::signal(SIGCHLD, SIG_IGN);
    if (evaluate("7") != 7) return false;
    try {
      evaluate("no_such_name");
    } catch (const Error& error) {
      return std::string_view(error.what()).find("no_such_name") != std::string_view::npos;
    }
    return false;
  }));
}

TEST_CASE_METHOD(Sandbox, "Compiling works when TMPDIR does not") {
  set("TMPDIR", root() / "missing");
  CHECK(evaluate("7") == 7);
}

TEST_CASE_METHOD(Sandbox, "Paths are never read by a shell") {
  const fs::path odd = root() / "a b; $(touch x) '\"";
  fs::create_directory(odd);
  set("TMPDIR", odd);
  set("SEGFOLD_CACHE_DIR", odd / "cache");
  CHECK(evaluate("7") == 7);
  set("SEGFOLD_CXX", "c++ -O2");
  CHECK_THROWS_WITH(evaluate("8"), mentions("no host compiler (looked for c++ -O2)"));
}

TEST_CASE_METHOD(Sandbox, "SEGFOLD_DUMP_DIR receives self-contained source, on a hit too") {
  CHECK(evaluate("7") == 7);
  set("SEGFOLD_DUMP_DIR", root() / "dump");
  CHECK(evaluate("7") == 7);
  const std::vector<fs::path> files = files_in(root() / "dump");
  REQUIRE(files.size() == 1);
  CHECK(files[0].extension() == ".cpp");
  CHECK_THAT(runtime::read_file(files[0]).value(),
             mentions("using i32 = int;") && mentions("return 7;") && !mentions("#include"));

  set("SEGFOLD_DUMP_DIR", files[0]);
  CHECK_THROWS_WITH(evaluate("7"), mentions("SEGFOLD_DUMP_DIR"));
}

#if SEGFOLD_HAS_CUDA
TEST_CASE_METHOD(Sandbox, "NVRTC makes one cubin for each architecture, and says what went wrong") {
  const std::string source = "extern \"C\" __global__ void clear(int* p) { *p = 0; }";
  const std::string cubin = runtime::compile_cubin(source, 90);
  CHECK(cubin.starts_with("\177ELF"));
  CHECK(runtime::compile_cubin(source, 80) != cubin);
  CHECK_THROWS_WITH(runtime::compile_cubin(source, 7), mentions("sm_7"));
  CHECK_THROWS_WITH(runtime::compile_cubin("int x = no_such_name;", 90), mentions("no_such_name"));

  hide_compilers();
  CHECK(runtime::compile_cubin(source, 90) == cubin);
  CHECK_THROWS_WITH(runtime::compile_cubin(source, 100), mentions("no NVRTC"));
}
#endif

}  // namespace
}  // namespace segfold::test::host
