// Writes past an allocation, with no code of segfold's. Where compute-sanitizer does not report
// this, it does not work.
__global__ void write_at(int* numbers, int index) { numbers[index] = 1; }

int main() {
  int* numbers = nullptr;
  cudaMalloc(&numbers, 4 * sizeof(int));
  write_at<<<1, 1>>>(numbers, 4);
  cudaDeviceSynchronize();
}
