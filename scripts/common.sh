# Sourced by the other scripts: goes to the repository's root, and installs what they need.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Installs those of the Debian or Ubuntu packages that are missing.
need_packages() {
  if ! command -v apt-get > /dev/null; then
    echo "This is not Debian or Ubuntu, so install these yourself: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2> /dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing ${missing[*]}"
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --no-install-recommends "${missing[@]}" > /dev/null
}

# Installs Python packages in .venv, and puts its programs on PATH.
need_python_packages() {
  need_packages python3-venv
  [[ -x .venv/bin/pip ]] || python3 -m venv .venv
  .venv/bin/pip install --quiet --disable-pip-version-check --no-compile "$@"
  export PATH="$PWD/.venv/bin:$PATH"
}

# What the library, the tests, the examples and the benchmarks are built with.
need_build_packages() {
  need_packages g++ cmake ninja-build git libfmt-dev libboost-dev libtbb-dev \
    libxxhash-dev catch2 libcli11-dev libcsv-dev libeigen3-dev libstb-dev libsuitesparse-dev \
    nlohmann-json3-dev python3
}

# The tests read the machine code of the CUDA kernels, and not every toolkit has a disassembler.
need_nvdisasm() {
  if [[ -n ${SEGFOLD_NVDISASM:-} ]] || command -v nvdisasm > /dev/null; then return; fi
  need_python_packages 'nvidia-cuda-nvdisasm==13.*'
  SEGFOLD_NVDISASM=$(find "$PWD/.venv" -type f -path '*/site-packages/nvidia/*/nvdisasm')
  export SEGFOLD_NVDISASM
}

# Sets `cccl` to the headers of the newest CUB and Thrust, the peers on a GPU.
need_cccl() {
  need_python_packages --upgrade nvidia-cuda-cccl
  cccl=$(find "$PWD/.venv" -type d -path '*/include/cccl' -print -quit)
}

# configure FOLDER [CMAKE OPTION...]. A folder that is configured already keeps its generator.
configure() {
  need_build_packages
  CMAKE_GENERATOR=Ninja cmake -S . -B "$@"
}

# The same, with the Python module built for .venv.
configure_with_python() {
  need_packages python3-dev
  need_python_packages 'nanobind==3.*' cloudpickle nanoarrow numpy
  configure "$@" -DSEGFOLD_PYTHON=ON -DPython_EXECUTABLE="$PWD/.venv/bin/python"
}

sanitizer_options=(-DCMAKE_BUILD_TYPE=Sanitize "-DCMAKE_CXX_FLAGS_SANITIZE=-O1 -g1"
  -DSEGFOLD_BENCH=OFF)

# build FOLDER [TARGET...]
build() {
  cmake --build "$1" --parallel "$(nproc)" ${2:+--target "${@:2}"}
}

# has_cuda FOLDER
has_cuda() { grep -q '^SEGFOLD_HAS_CUDA:.*=ON' "$1/CMakeCache.txt"; }

# run_tests FOLDER [CTEST OPTION...]
run_tests() {
  if has_cuda "$1"; then need_nvdisasm; fi
  ctest --test-dir "$1" --parallel "$(nproc)" --output-on-failure --no-tests=error "${@:2}"
}
