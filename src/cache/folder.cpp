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

struct stat status_of(const File& file) {
  struct stat status {};
  fstat(file.descriptor(), &status);
  return status;
}

/// Why someone but this user and root could have written `file`. Empty if nobody could.
std::string distrust(const File& file, const std::string& path) {
  const struct stat status = status_of(file);
  if (status.st_uid != geteuid() && status.st_uid != 0)
    return fmt::format("{} belongs to user {}: make it yours or root's", path, status.st_uid);
  if ((status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    return fmt::format("other users can write to {}, whose mode is {:o}: run chmod -R go-w on it",
                       path, status.st_mode & ALLPERMS);
  }
  return "";
}

/// Under umask 002, `mkdir` lets the group write. While such a folder is empty, it is safe to use
/// once that is undone. A folder that was set up for sharing is left as it is.
void take_over_if_new(const File& folder, const std::string& path) {
  const struct stat status = status_of(folder);
  std::error_code unreadable;
  if (status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH | S_ISVTX)) == S_IWGRP &&
      std::filesystem::is_empty(path, unreadable)) {
    fchmod(folder.descriptor(), status.st_mode & ALLPERMS & ~S_IWGRP);
  }
}

}  // namespace

CacheFolder::CacheFolder(const std::string& path) : path_(path), folder_(open_folder(path)) {
  if (path.empty()) {
    problem_ = "neither SEGFOLD_CACHE_DIR, XDG_CACHE_HOME nor HOME names a folder";
  } else if (!folder_.is_open()) {
    problem_ = fmt::format("cannot open the folder {}: {}", path, last_error());
  } else {
    take_over_if_new(folder_, path);
    problem_ = distrust(folder_, path);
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

Lookup CacheFolder::read(const std::string& name) const {
  if (!problem_.empty()) return {std::nullopt, problem_};
  const std::string path = fmt::format("{}/{}{}", path_, name, suffix);
  const auto unreadable = [&] {
    return Lookup{std::nullopt, fmt::format("cannot read {}: {}", path, last_error())};
  };
  const File file(
      openat(folder_.descriptor(), (name + suffix).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!file.is_open()) return unreadable();
  if (!S_ISREG(status_of(file).st_mode)) return {std::nullopt, path + " is not a regular file"};
  if (std::string doubt = distrust(file, path); !doubt.empty()) return {std::nullopt, doubt};
  futimens(file.descriptor(), nullptr);
  std::optional<std::string> bytes = file.read();
  return bytes ? Lookup{std::move(bytes), ""} : unreadable();
}

std::string CacheFolder::publish(const std::string& name, std::string_view bytes) const {
  if (!problem_.empty()) return problem_;
  // A draft has the suffix too, so `trim` clears away those that killed processes leave.
  const std::string draft = fmt::format("draft-{}-{:x}{}", name, std::random_device()(), suffix);
  const int folder = folder_.descriptor();
  const File file(openat(folder, draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644));
  if (file.write(bytes) && renameat(folder, draft.c_str(), folder, (name + suffix).c_str()) == 0)
    return "";
  std::string problem = fmt::format("cannot write to {}: {}", path_, last_error());
  if (file.is_open()) unlinkat(folder, draft.c_str(), 0);
  return problem;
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
