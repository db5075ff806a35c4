#include "bench/sweep/python.hpp"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <nlohmann/json.hpp>

namespace segfold::bench {
namespace {

using nlohmann::json;

/// Calls `step(offset)`, which gives the bytes that it moved, until all are moved.
template <class Step>
void transfer(std::int64_t bytes, const Step& step) {
  for (std::int64_t done = 0; done < bytes;) {
    const ssize_t moved = step(done);
    if (moved < 0 && errno == EINTR) continue;
    if (moved <= 0) throw Error("the Python peers' process has ended");
    done += moved;
  }
}

json describe(const dynamic::View& view) {
  return {{"type", name_of(view.element.type)},
          {"element_bytes", view.element.bytes},
          {"extents", std::vector(view.extents.begin(), view.extents.begin() + view.rank)},
          {"strides", std::vector(view.strides.begin(), view.strides.begin() + view.rank)}};
}

}  // namespace

Python::Python(const std::filesystem::path& interpreter, bool on_gpu) {
  const auto script =
      std::filesystem::read_symlink("/proc/self/exe").parent_path() / "python/serve.py";
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
    throw Error(std::string("cannot connect to the Python peers: ") + std::strerror(errno));
  }
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
  const char* arguments[] = {interpreter.c_str(), script.c_str(), on_gpu ? "cuda" : "cpu", nullptr};
  const int error = posix_spawnp(&process_, arguments[0], &actions, nullptr,
                                 const_cast<char**>(arguments), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  socket_ = ends[0];
  if (error != 0) {
    close(socket_);
    throw Error("cannot start " + interpreter.string() + ": " + std::strerror(error));
  }
}

Python::~Python() {
  close(socket_);
  waitpid(process_, nullptr, 0);
}

json Python::ask(const json& request, std::span<const std::byte> payload) {
  const std::string line = request.dump() + "\n";
  for (const auto part : {std::as_bytes(std::span(line)), payload}) {
    transfer(std::ssize(part), [&](std::int64_t done) {
      return send(socket_, part.data() + done, part.size() - done, MSG_NOSIGNAL);
    });
  }
  std::string text;
  while (!text.ends_with('\n')) receive(reinterpret_cast<std::byte*>(&(text += ' ').back()), 1);
  json reply = json::parse(text);
  if (reply.contains("error")) throw Error(reply["error"].get<std::string>());
  return reply;
}

void Python::receive(std::byte* destination, std::int64_t bytes) {
  transfer(bytes, [&](std::int64_t done) {
    return recv(socket_, destination + done, bytes - done, MSG_WAITALL);
  });
}

json Python::share(const Placed& operand) {
  std::erase_if(shared_, [&](const auto& entry) {
    if (entry.second.expired()) ask({{"do", "drop"}, {"key", entry.first}});
    return entry.second.expired();
  });
  const Block& block = *operand.block;
  if (shared_.emplace(block.key, operand.block).second) {
    ask({{"do", "load"}, {"key", block.key}, {"bytes", block.bytes}},
        {block.host.get(), static_cast<std::size_t>(block.bytes)});
  }
  json description = describe(operand.view);
  description["key"] = block.key;
  description["first_byte"] = operand.host - block.host.get();
  return description;
}

Peer python_peer(const std::shared_ptr<Python>& python, const std::string& name) {
  const auto entries = [python, name](const Trial& trial) {
    const Case& item = trial.item;
    const bool is_bag =
        item.op == Operator::job && item.job == Job::embedding_bag && name != "numpy";
    if (item.op == Operator::job && !is_bag) return std::vector<Entry>();
    json request = {{"do", "open"},
                    {"peer", name},
                    {"op", is_bag ? "embedding-bag" : name_of(item.op)},
                    {"axes", item.axes},
                    {"length", item.length},
                    {"offsets", nullptr}};
    if (trial.inputs.offsets) request["offsets"] = python->share(*trial.inputs.offsets);
    for (const Placed& input : trial.inputs.arrays)
      request["inputs"].push_back(python->share(input));
    for (const Placed& output : trial.outputs) request["outputs"].push_back(describe(output.view));

    const auto collect = [python, name, trial] {
      python->ask({{"do", "collect"}, {"peer", name}});
      for (std::size_t i = 0; i < trial.outputs.size(); ++i) {
        python->receive(trial.outputs[i].host, trial.item.outputs[i].bytes());
      }
    };
    std::vector<Entry> result;
    const json reply = python->ask(request);
    for (const json& variant : reply["variants"]) {
      const auto timer = [python, name, index = result.size()](int calls) {
        const json timed =
            python->ask({{"do", "time"}, {"peer", name}, {"variant", index}, {"calls", calls}});
        return timed["seconds"].get<double>();
      };
      result.push_back({variant["name"].get<std::string>(), timer, collect,
                        variant["deterministic"].get<bool>()});
    }
    return result;
  };
  try {
    const auto version =
        python->ask({{"do", "start"}, {"peer", name}})["version"].get<std::string>();
    return {name, version, entries, python->process()};
  } catch (const Error& error) {
    throw Error("no peer " + name + ": " + error.what() +
                "; run scripts/install-peers, or leave it out with --peers");
  }
}

}  // namespace segfold::bench
