// Needs no HIP header, so it compiles quickly with -nogpuinc -nogpulib.
struct dim3 {
  unsigned x, y, z;
};
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);

__attribute__((device)) float factor = 3;

__attribute__((global)) void scale(float *values, int n) {
  for (int i = 0; i < n; i++)
    values[i] = values[i] * factor / (i + 1);
}
