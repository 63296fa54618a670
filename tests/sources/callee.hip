#include "bare_hip.h"

__device__ int twice(int x) { return 2 * x; }
