#pragma omp declare target
int first = 1;
int square(int x) { return x * x; }
#pragma omp end declare target

int sum_of_squares(int n) {
  int sum = 0;
#pragma omp target teams distribute parallel for reduction(+ : sum)
  for (int i = first; i <= n; i++)
    sum += square(i);
  return sum;
}
