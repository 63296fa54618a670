// A header with a directive, so that an OpenMP device's preamble needs its full probe.
#pragma once

#pragma omp declare target
inline double square(double x) { return x * x; }
#pragma omp end declare target
