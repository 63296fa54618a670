#pragma omp declare target
int amount = 1234567;
int sum(int left, int right) { return left + right; }
#pragma omp end declare target
