// Kernels for this processor: the host's C++ compiler builds them, and they are loaded from memory.
#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "codegen/embedded.hpp"
#include "ir/fail.hpp"
#include "src/cache/cache.hpp"
#include "src/cache/file.hpp"
#include "src/embedder.hpp"
#include "src/toolchain.hpp"
#include "src/toolchain/process.hpp"
#include "src/toolchain/recipe.hpp"

namespace segfold::runtime {
namespace {

/// Kernels take seconds at most, so a compiler that takes this long has hung.
constexpr std::int64_t default_compiler_seconds = 600;

/// What `-march=native` resolves to: the first processor's model and features, on x86 or Arm.
std::string processor_features() {
  std::ifstream info("/proc/cpuinfo");
  std::string features;
  for (std::string line; std::getline(info, line) && !line.empty();) {
    for (const char* field : {"vendor_id", "cpu family", "model\t", "flags", "CPU ", "Features"}) {
      if (line.starts_with(field)) features += line;
    }
  }
  return features;
}

std::vector<std::string> compiler_names() {
  if (std::string chosen = environment("SEGFOLD_CXX"); !chosen.empty()) return {chosen};
  std::vector<std::string> names = {"c++", "g++", "clang++"};
  names.insert(names.end(), bundled_tools().compilers.begin(), bundled_tools().compilers.end());
  return names;
}

std::optional<std::string> find_compiler() {
  for (const std::string& name : compiler_names()) {
    if (auto path = find_program(name)) return path;
  }
  return std::nullopt;
}

/// A private temporary folder that holds one kernel's source.
class Workspace {
 public:
  explicit Workspace(const std::string& source) {
    // Shared memory comes last: it still works when the disk is read-only or full.
    const std::array<std::string, 3> bases = {environment("TMPDIR"), "/tmp", "/dev/shm"};
    std::string problem;
    for (const std::string& base : bases) {
      if (!base.starts_with('/')) continue;
      folder_ = base + "/segfold-XXXXXX";
      const bool made = mkdtemp(folder_.data()) != nullptr;
      if (made && write_file(source_path(), source)) return;
      problem = last_error();
      if (made) remove();
    }
    fail("cannot write a kernel's source: {}; set TMPDIR to a writable folder", problem);
  }
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace() { remove(); }

  const std::string& folder() const { return folder_; }
  std::string source_path() const { return folder_ + "/kernel.cpp"; }

 private:
  void remove() const {
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }

  std::string folder_;
};

std::string math_library() {
  const std::shared_ptr<void> library(dlopen(LIBM_SO, RTLD_LAZY),
                                      [](void* opened) { opened != nullptr&& dlclose(opened); });
  const link_map* loaded = nullptr;
  if (!library || dlinfo(library.get(), RTLD_DI_LINKMAP, &loaded) != 0) fail("{}", dlerror());
  return loaded->l_name;
}

using Command = std::vector<std::string>;

/// Zig's Clang and linker are called directly. `zig c++` would first build a C library, and keep a
/// cache of its own that only grows.
std::vector<Command> commands_for(const std::string& compiler, const Recipe& recipe,
                                  const std::string& source, const std::string& output) {
  std::vector<Command> commands = {{compiler, "-pipe", source, "-o", output}};
  if (std::filesystem::path(compiler).filename() == "zig") {
    const std::string object = output + ".o";
    commands = {{compiler, "clang", "-c", source, "-o", object},
                {compiler, "ld.lld", "-shared", object, math_library(), "-o", output}};
  }
  commands[0].insert(commands[0].end(), recipe.options.begin(), recipe.options.end());
  return commands;
}

std::string build_library(const std::string& compiler, const Recipe& recipe) {
  const Workspace workspace(recipe.source);
  const std::string output = workspace.folder() + "/kernel.so";
  const std::string log = workspace.folder() + "/log";

  const std::chrono::seconds limit(
      environment_number("SEGFOLD_CXX_SECONDS", default_compiler_seconds));
  auto outcome = ProcessGroup::Outcome::finished;
  for (const Command& command : commands_for(compiler, recipe, workspace.source_path(), output)) {
    if (outcome == ProcessGroup::Outcome::finished)
      outcome = ProcessGroup(workspace.folder()).run(command, log, limit);
  }
  if (outcome == ProcessGroup::Outcome::timed_out) {
    fail(
        "{} did not compile a kernel within {} s: simplify the program, or raise "
        "SEGFOLD_CXX_SECONDS",
        compiler, limit.count());
  }
  std::optional<std::string> library = read_file(output);
  if (outcome == ProcessGroup::Outcome::failed || !library)
    fail_to_compile(compiler, read_file(log).value_or(""));
  return std::move(*library);
}

/// A path to `file` that no loaded library has. `dlopen` hands back the one that it knows by the
/// same path, and descriptors get reused, so the file's inode is spelled in "/" and "./". A counter
/// would repeat in a process with two copies of segfold.
std::string fresh_path(const File& file) {
  struct stat status = {};
  if (fstat(file.descriptor(), &status) != 0)
    fail("cannot load a compiled kernel: {}", last_error());
  // Under "/proc/self", a debugger would open a descriptor of its own.
  std::error_code reported_by_dlopen;
  std::string path = std::filesystem::canonical("/proc/self", reported_by_dlopen) / "fd/";
  for (std::uint64_t bits = status.st_ino; bits != 0; bits /= 2) path += bits % 2 != 0 ? "./" : "/";
  return path + std::to_string(file.descriptor());
}

/// From memory, so that it runs the bytes that were checked, and needs no writable disk.
std::shared_ptr<void> load_library(const std::string& library) {
  const File file(memfd_create("segfold-kernel", MFD_CLOEXEC));
  if (!file.write(library)) fail("cannot load a compiled kernel: {}", last_error());
  void* handle = dlopen(fresh_path(file).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) fail("cannot load a compiled kernel: {}", dlerror());
  return {handle, dlclose};
}

}  // namespace

std::shared_ptr<void> compile_and_load(const std::string& source,
                                       const std::vector<std::string>& options,
                                       const std::string& symbol) {
  Recipe recipe = {codegen::self_contained(source),
                   {"-std=c++20", "-fPIC", "-shared", "-march=native", "-ffp-contract=off"},
                   processor_features()};
  recipe.options.insert(recipe.options.end(), options.begin(), options.end());

  const std::optional<std::string> compiler = find_compiler();
  CacheKey key = {digest_and_dump(recipe, ".cpp"), std::nullopt};
  if (compiler) key.compiler = compiler_digest(*compiler);
  const std::string library = cached(key, [&](const std::string& why_missing) {
    if (!compiler) {
      fail(
          "{}, and there is no host compiler (looked for {}). To compile here, install g++, or "
          "set SEGFOLD_CXX to the path of a C++20 compiler",
          why_missing, fmt::join(compiler_names(), ", "));
    }
    return build_library(*compiler, recipe);
  });

  std::shared_ptr<void> loaded = load_library(library);
  void* address = dlsym(loaded.get(), symbol.c_str());
  if (address == nullptr) fail("internal error: a compiled kernel lacks the symbol {}", symbol);
  return {loaded, address};
}

}  // namespace segfold::runtime
