// Statistics by key over a file that is larger than the memory that the process may use.
// example_mapped_file [FILE] reads packed readings. Without a file it makes one, and limits itself.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <cstdio>
#include <fstream>

#include "check.hpp"

struct Reading {
  std::uint32_t sensor;
  float value;
};
BOOST_HANA_ADAPT_STRUCT(Reading, sensor, value);

namespace {

constexpr int sensors = 256;
constexpr std::int64_t chunk = 1 << 20;
constexpr std::int64_t sample_chunks = 32;

void require(bool succeeded, const char* what) {
  if (succeeded) return;
  std::perror(what);
  std::exit(EXIT_FAILURE);
}

/// Sensor s reads s - 1 and s + 1 in turn.
int sample_file() {
  std::vector<Reading> readings(chunk);
  for (std::uint32_t at = 0; at < chunk; ++at)
    readings[at] = {at % sensors, float(at % sensors) + (at / sensors % 2 == 0 ? -1.F : 1.F)};
  std::FILE* file = std::tmpfile();
  require(file != nullptr, "tmpfile");
  for (int copy = 0; copy < sample_chunks; ++copy)
    require(std::fwrite(readings.data(), sizeof(Reading), chunk, file) == chunk, "fwrite");
  require(std::fflush(file) == 0, "fflush");
  return fileno(file);
}

/// From here on, the process can map or allocate only so many bytes more.
void limit_memory(std::int64_t bytes) {
  std::int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  const auto most = static_cast<rlim_t>(pages * sysconf(_SC_PAGESIZE) + bytes);
  const rlimit limit{most, most};
  require(setrlimit(RLIMIT_AS, &limit) == 0, "setrlimit");
}

}  // namespace

int main(int argc, char** argv) try {
  auto statistics = sf::jit([](sf::Array<Reading, 1> readings) {
    auto [sensor, value] = readings;
    return sf::tuple(sf::reduce_by_index(sensor, 1, sensors, sf::sum),
                     sf::reduce_by_index(sensor, value, sensors, sf::mean),
                     sf::reduce_by_index(sensor, value, sensors, sf::variance));
  });

  const bool is_sample = argc < 2;
  const int file = is_sample ? sample_file() : open(argv[1], O_RDONLY);
  struct stat status {};
  require(file >= 0 && fstat(file, &status) == 0, argv[argc - 1]);
  if (status.st_size % sizeof(Reading) != 0) throw sf::Error("the file ends within a reading");
  const std::int64_t count = status.st_size / std::int64_t{sizeof(Reading)};

  const sf::Device cpu = sf::Device::cpu();
  auto total = statistics.accumulator({0});
  for (std::int64_t done = 0; done < count;) {
    const std::int64_t length = std::min(chunk, count - done);
    const std::size_t bytes = length * sizeof(Reading);
    void* window = mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE | MAP_POPULATE, file,
                        done * std::int64_t{sizeof(Reading)});
    require(window != MAP_FAILED, "mmap");
    total.add(cpu.view(static_cast<const Reading*>(window), length));
    munmap(window, bytes);

    // A result consumes nothing, so it can show how things stand.
    std::cerr << '\r' << 100 * (done + length) / count << "%, and sensor 1 has the mean "
              << std::get<1>(total.result()).to_vector()[1] << "   ";
    // By now the kernels are compiled, and the threads have their stacks.
    if (is_sample && done == 0) limit_memory(status.st_size / 2);
    done += length;
  }
  std::cerr << '\n';

  const auto [counts, means, variances] = total.result();
  if (is_sample) {
    check("counts", counts.to_vector(), std::vector(sensors, count / sensors));
    check("the last mean", means.to_vector().back(), sensors - 1);
    check("variances", variances.to_vector(), std::vector(sensors, 1), 1e-4);
    return 0;
  }
  const auto rows = std::tuple(counts.to_vector(), means.to_vector(), variances.to_vector());
  std::cout << "sensor,count,mean,variance\n";
  for (int sensor = 0; sensor < sensors; ++sensor) {
    const auto& [n, mean, variance] = rows;
    if (n[sensor] > 0)
      std::cout << sensor << ',' << n[sensor] << ',' << mean[sensor] << ',' << variance[sensor]
                << '\n';
  }
} catch (const sf::Error& error) {
  std::cerr << '\n' << error.what() << '\n';
  return EXIT_FAILURE;
}
