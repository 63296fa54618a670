// Fails any link that takes it, for the host or for a device.
#pragma omp declare target
void defined_nowhere(void);
#pragma omp end declare target

void unlinkable(void) {
#pragma omp target
  defined_nowhere();
}
