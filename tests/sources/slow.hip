// Keeps the front end busy, so that compiles which may overlap do.
constexpr long sum_below(long n) {
  long sum = 0;
  for (long i = 0; i < n; i++)
    sum += i;
  return sum;
}
static_assert(sum_below(100000) > 0);
