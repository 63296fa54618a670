int answer(void) {
  int result = 0;
#pragma omp target map(from : result)
  result = 42;
  return result;
}
