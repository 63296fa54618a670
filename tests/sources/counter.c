// With count.c, a program whose files share variables on the device.
#pragma omp declare target
int counter = 0;
int step = 1;
void advance(void) { counter += step; }
#pragma omp end declare target
