// SpMV and PageRank on a Matrix Market file. An entry in row i, column j is a link from j to i.
#include <cholmod.h>

#include <cstdio>
#include <optional>
#include <span>

#include "check.hpp"

struct SparseRows {
  std::vector<int> offsets;
  std::vector<int> columns;
  std::vector<double> values;
};

/// CHOLMOD prints the cause if the file is malformed.
std::optional<SparseRows> read_square_matrix(std::FILE* file) {
  cholmod_common common;
  cholmod_start(&common);
  common.prefer_binary = 1;
  int kind = 0;
  // 1 asks for both halves of a symmetric matrix.
  void* read = cholmod_read_matrix(file, 1, &kind, &common);
  auto* by_column = static_cast<cholmod_sparse*>(kind == CHOLMOD_SPARSE ? read : nullptr);
  std::optional<SparseRows> rows;
  if (by_column != nullptr && by_column->xtype == CHOLMOD_REAL &&
      by_column->nrow == by_column->ncol) {
    cholmod_sparse* by_row = cholmod_transpose(by_column, 1, &common);
    const std::span offsets(static_cast<int*>(by_row->p), by_row->ncol + 1);
    const std::span columns(static_cast<int*>(by_row->i), offsets.back());
    const std::span values(static_cast<double*>(by_row->x), offsets.back());
    rows = {{offsets.begin(), offsets.end()},
            {columns.begin(), columns.end()},
            {values.begin(), values.end()}};
    cholmod_free_sparse(&by_row, &common);
  }
  cholmod_free_sparse(&by_column, &common);
  cholmod_finish(&common);
  return rows;
}

std::vector<double> times(const SparseRows& matrix, const std::vector<double>& x) {
  std::vector<double> y(x.size());
  for (std::size_t row = 0; row < y.size(); ++row) {
    for (int k = matrix.offsets[row]; k < matrix.offsets[row + 1]; ++k)
      y[row] += matrix.values[k] * x[matrix.columns[k]];
  }
  return y;
}

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: " << argv[0] << " MATRIX.mtx\n";
    return 2;
  }
  std::FILE* file = std::fopen(argv[1], "r");
  if (file == nullptr) {
    std::perror(argv[1]);
    return 2;
  }
  std::optional<SparseRows> matrix = read_square_matrix(file);
  std::fclose(file);
  if (!matrix) {
    std::cerr << argv[1] << " is not a square, real, sparse matrix in Matrix Market format\n";
    return 2;
  }
  const std::size_t pages = matrix->offsets.size() - 1;

  auto spmv = sf::jit([](sf::Segments rows, sf::Array<double, 1> values, sf::Array<int, 1> columns,
                         sf::Array<double, 1> x) {
    return sf::segmented_reduce(values * x[columns], rows, sf::add);
  });
  auto count_links = sf::jit([](sf::Array<int, 1> sources, sf::Scalar<std::int64_t> count) {
    return sf::reduce_by_index(sources, 1.0, count, sf::add);
  });
  constexpr double damping = 0.85;
  auto step = sf::jit([&](sf::Segments rows, sf::Array<int, 1> sources, sf::Array<double, 1> links,
                          sf::Array<double, 1> ranks) {
    auto received = sf::sum((ranks / links)[sources], rows);
    // A page without links shares its rank with all.
    auto shared = 1 - damping + damping * sf::sum(sf::select(links == 0, ranks, 0));
    auto next = damping * received + shared / sf::cast<double>(sf::length(ranks));
    return sf::tuple(next, sf::sum(sf::abs(next - ranks)));
  });

  const sf::Device device = sf::Device::best();
  const sf::Segments rows = device.segments(device.upload(matrix->offsets));
  const auto columns = device.upload(matrix->columns);
  const auto x = random_values<double>(pages, -1, 1);
  check("matrix times vector",
        spmv(rows, device.upload(matrix->values), columns, device.upload(x)).to_vector(),
        times(*matrix, x), 1e-9);

  const auto links = count_links(columns, std::int64_t(pages));
  auto ranks = device.upload(std::vector<double>(pages, 1.0 / double(pages)));
  for (int round = 0; round < 500; ++round) {
    const auto [next, change] = step(rows, columns, links, ranks);
    ranks = next;
    if (change.item() < 1e-12) break;
  }

  // The ranks sum to 1, and following the links leaves them as they are.
  const std::vector<double> found = ranks.to_vector();
  const std::vector<double> out_degrees = links.to_vector();
  for (std::size_t k = 0; k < matrix->values.size(); ++k)
    matrix->values[k] = damping / out_degrees[matrix->columns[k]];
  std::vector<double> followed = times(*matrix, found);
  double rest = 1;
  for (const double rank : followed) rest -= rank;
  for (double& rank : followed) rank += rest / double(pages);
  check("ranks", found, followed, 1e-10);
}
