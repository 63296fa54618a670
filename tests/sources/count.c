#pragma omp declare target
extern int counter, step;
void advance(void);
#pragma omp end declare target

// Gives 42 only if the host's variables are paired with the device's.
int answer(void) {
  step = 21;
#pragma omp target update to(step)
  step = 0;
#pragma omp target
  {
    advance();
    advance();
  }
#pragma omp target update from(counter)
  return counter;
}
