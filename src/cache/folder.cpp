#include "src/cache/folder.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <memory>
#include <random>
#include <utility>

namespace segfold::runtime {
namespace {

constexpr const char* suffix = ".segfold-kernel";

/// Makes the missing folders of `path`, each for this user only.
void make_private_folders(const std::filesystem::path& path) {
  if (mkdir(path.c_str(), 0700) == 0 || errno != ENOENT || !path.has_parent_path()) return;
  make_private_folders(path.parent_path());
  mkdir(path.c_str(), 0700);
}

int open_folder(const std::string& path) {
  make_private_folders(path);
  return open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

bool is_trusted(const File& file, mode_t kind) {
  struct stat status {};
  return fstat(file.descriptor(), &status) == 0 && (status.st_mode & S_IFMT) == kind &&
         (status.st_uid == geteuid() || status.st_uid == 0) &&
         (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

}  // namespace

CacheFolder::CacheFolder(const std::string& path) : folder_(open_folder(path)) {
  if (path.empty()) {
    problem_ = "neither SEGFOLD_CACHE_DIR, XDG_CACHE_HOME nor HOME names a folder";
  } else if (!folder_.is_open()) {
    problem_ = fmt::format("cannot open the folder {}: {}", path, last_error());
  } else if (!is_trusted(folder_, S_IFDIR)) {
    problem_ = fmt::format("other users can write to {}: make it yours, with mode 700", path);
  }
}

std::vector<std::string> CacheFolder::names_starting_with(std::string_view prefix) const {
  if (!problem_.empty()) return {};
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(
      fdopendir(openat(folder_.descriptor(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC)), closedir);
  std::vector<std::string> names;
  while (const dirent* file = listing ? readdir(listing.get()) : nullptr) {
    const std::string_view name = file->d_name;
    if (name.starts_with(prefix) && name.ends_with(suffix)) {
      names.emplace_back(name.substr(0, name.rfind(suffix)));
    }
  }
  return names;
}

std::optional<std::string> CacheFolder::read(const std::string& name) const {
  if (!problem_.empty()) return std::nullopt;
  const File file(
      openat(folder_.descriptor(), (name + suffix).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!is_trusted(file, S_IFREG)) return std::nullopt;
  futimens(file.descriptor(), nullptr);
  return file.read();
}

void CacheFolder::publish(const std::string& name, std::string_view bytes) const {
  if (!problem_.empty()) return;
  // A draft has the suffix too, so `trim` clears away those that killed processes leave.
  const std::string draft = fmt::format("draft-{}-{:x}{}", name, std::random_device()(), suffix);
  const int folder = folder_.descriptor();
  const File file(openat(folder, draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644));
  if (!file.is_open()) return;
  if (!file.write(bytes) || renameat(folder, draft.c_str(), folder, (name + suffix).c_str()) != 0) {
    unlinkat(folder, draft.c_str(), 0);
  }
}

void CacheFolder::trim(std::int64_t limit_bytes) const {
  struct Entry {
    std::pair<std::int64_t, std::int64_t> last_use;
    std::int64_t bytes;
    std::string file;
  };
  std::vector<Entry> entries;
  std::int64_t total_bytes = 0;
  for (const std::string& name : names_starting_with("")) {
    const std::string file = name + suffix;
    struct stat status {};
    if (fstatat(folder_.descriptor(), file.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) continue;
    entries.push_back({{status.st_mtim.tv_sec, status.st_mtim.tv_nsec}, status.st_size, file});
    total_bytes += status.st_size;
  }
  std::sort(entries.begin(), entries.end(),
            [](const Entry& a, const Entry& b) { return a.last_use < b.last_use; });
  for (const Entry& entry : entries) {
    if (total_bytes <= limit_bytes) break;
    unlinkat(folder_.descriptor(), entry.file.c_str(), 0);
    total_bytes -= entry.bytes;
  }
}

}  // namespace segfold::runtime
