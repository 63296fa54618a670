// A header with directives, which an OpenMP device's preamble has to keep.
#pragma once

#pragma omp declare target
inline constexpr double weights[] = {0.25, 0.5, 0.25};
inline double square(double x) { return x * x; }
#pragma omp end declare target
