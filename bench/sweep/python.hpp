// The peers that are written in Python. They run in one child process, on copies of the same data.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>

#include "bench/sweep/contenders.hpp"

namespace segfold::bench {

/// Requests and replies are lines of JSON, some followed by raw bytes. See peers/python/serve.py.
class Python {
 public:
  Python(const std::filesystem::path& interpreter, bool on_gpu);
  ~Python();
  Python(const Python&) = delete;
  Python& operator=(const Python&) = delete;

  pid_t process() const { return process_; }
  /// Throws the child's error, if it replies with one.
  nlohmann::json ask(const nlohmann::json& request, std::span<const std::byte> payload = {});
  void receive(std::byte* destination, std::int64_t bytes);
  /// Sends the operand's block unless the child has it, and describes the operand.
  nlohmann::json share(const Placed& operand);

 private:
  pid_t process_ = 0;
  int socket_ = -1;
  std::map<std::string, std::weak_ptr<const Block>> shared_;
};

Peer python_peer(const std::shared_ptr<Python>& python, const std::string& name);

}  // namespace segfold::bench
