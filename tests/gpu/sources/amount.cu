__device__ int amount = 1234567;
__device__ int sum(int left, int right) { return left + right; }
