// Usage: many_shapes [ROOM_MB]
// hipBLASLt products of 200 shapes, each in three layouts and two types, so that lookups alternate between
// six files. With ROOM_MB the simulated device has only that much left after 20 shapes, as under a server
// that takes all free memory.
#include <random>
#include <string>

#include "client.hpp"

int main(int argc, char **argv) {
  constexpr size_t BYTES = 256 << 20;
  constexpr int SHAPES = 200, WARM_UP = 20;
  void *data, *workspace;
  hipStream_t stream;
  REQUIRE_OK(hipMalloc(&data, BYTES) || hipMalloc(&workspace, BYTES) || hipStreamCreate(&stream));

  const baseline start = start_measuring();
  Multiplier multiplier(data, workspace, BYTES);
  int products = 0;
  std::mt19937 random(1); // HIP draws from rand() when it decompresses a module
  for (int shape = 0; shape < SHAPES; shape++) {
    if (argc > 1 && shape == WARM_UP) {
      const uint64_t used_mb = (device_counters().code_live_bytes >> 20) + 1;
      setenv("SIMGPU_CODE_MB", std::to_string(used_mb + atoi(argv[1])).c_str(), true);
    }
    const int m = 16 << random() % 9, n = 1 + random() % 4096, k = 64 << random() % 7;
    for (hipDataType type : {HIP_R_16BF, HIP_R_16F})
      for (Shape layout : LAYOUTS) {
        multiplier.multiply(type, {layout.transpose_a, layout.transpose_b, m, n, k});
        products++;
      }
  }
  REQUIRE_OK(hipDeviceSynchronize());
  write_figures(start);
  printf("%d products, last error %d\n", products, hipGetLastError());
}
