#include "tests/host/sandbox.hpp"

#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <numeric>

#include "src/cache/file.hpp"

namespace segfold::test::host {
namespace {

namespace fs = std::filesystem;

dynamic::Definition define_scaled_sum(std::int64_t factor, const std::string& parameter_name) {
  dynamic::Builder builder;
  const dynamic::Value scaled = builder.apply(
      dynamic::Primitive::multiply,
      {builder.parameter(Type::i64, 2, parameter_name), builder.constant(Literal::of(factor))});
  const dynamic::Monoid add = builder.monoid(dynamic::Primitive::add, {Type::i64});
  builder.result(builder.segmented_reduce({scaled}, add)[0]);
  return builder.finish();
}

dynamic::Buffer counting_rows(dynamic::Device device, std::int64_t rows, std::int64_t length) {
  std::vector<std::int64_t> data(rows * length);
  std::iota(data.begin(), data.end(), 0);
  return device.upload(Type::i64, data.data(), rows * length, std::array{rows, length});
}

}  // namespace

Sandbox::Sandbox() {
  std::string pattern = fs::temp_directory_path() / "segfold-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot make " + pattern);
  root_ = pattern;
  set("SEGFOLD_CACHE_DIR", cache());
}

Sandbox::~Sandbox() {
  for (const auto& [variable, value] : saved_) {
    value ? setenv(variable.c_str(), value->c_str(), 1) : unsetenv(variable.c_str());
  }
  std::error_code ignored;
  fs::permissions(cache(), fs::perms::owner_all, ignored);
  fs::remove_all(root_, ignored);
}

void Sandbox::set(const std::string& variable, const std::string& value) {
  const char* old = std::getenv(variable.c_str());
  saved_.emplace(variable, old != nullptr ? std::optional<std::string>(old) : std::nullopt);
  setenv(variable.c_str(), value.c_str(), 1);
}

void Sandbox::wrap_compiler(const std::string& commands) {
  const fs::path script = root_ / "compiler";
  runtime::write_file(script,
                      fmt::format("#!/bin/sh\ncd \"${{0%/*}}\"\n{}\nexec c++ \"$@\"\n", commands));
  fs::permissions(script, fs::perms::owner_all);
  set("SEGFOLD_CXX", script);
}

void Sandbox::hide_compilers() {
  set("SEGFOLD_CXX", "");
  set("PATH", root_);
  set("SEGFOLD_NVRTC", root_ / "libnvrtc.so");
}

std::vector<fs::path> files_in(const fs::path& folder) {
  return {fs::directory_iterator(folder), fs::directory_iterator()};
}

pid_t start_child(const std::function<bool()>& check) {
  const pid_t child = fork();
  if (child != 0) return child;
  alarm(120);
  try {
    _exit(check() ? 0 : 1);
  } catch (const std::exception& error) {
    fmt::print(stderr, "in a child process: {}\n", error.what());
    _exit(1);
  }
}

bool succeeds(pid_t child) {
  int status = 0;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

ScaledSum::ScaledSum(std::int64_t factor, const std::string& parameter_name)
    : factor_(factor), program_(define_scaled_sum(factor, parameter_name)) {}

bool ScaledSum::is_right(std::int64_t rows, std::int64_t length, dynamic::Device device) const {
  std::vector<std::int64_t> sums(rows);
  program_({counting_rows(device, rows, length)})[0].view.download(sums.data());
  for (std::int64_t row = 0; row < rows; ++row) {
    if (sums[row] != factor_ * (row * length * length + length * (length - 1) / 2)) return false;
  }
  return true;
}

}  // namespace segfold::test::host
