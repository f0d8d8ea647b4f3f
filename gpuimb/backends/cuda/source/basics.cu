// What every kernel needs.

typedef long long i64;
typedef unsigned long long u64;

constexpr int THREADS = 128;

#define INLINE __device__ __forceinline__
#define KERNEL extern "C" __global__ void
#define UNROLL _Pragma("unroll")
#define INF __int_as_float(0x7f800000)

// CuPy compiles with -ftz=true, under which a cast turns a subnormal float32 into zero.
INLINE double widened(float narrow) {
  double wide = narrow;
#ifdef __CUDA_ARCH__
  asm("cvt.f64.f32 %0, %1;" : "=d"(wide) : "f"(narrow));
#endif
  return wide;
}

INLINE float narrowed(double wide) {
  float narrow = wide;
#ifdef __CUDA_ARCH__
  asm("cvt.rn.f32.f64 %0, %1;" : "=f"(narrow) : "d"(wide));
#endif
  return narrow;
}

// A table of float32 or float64, row by row.
struct Matrix {
  const void* data;
  int is_double, width;

  INLINE double at(i64 row, int column) const {
    const i64 offset = row * width + column;
    return is_double ? static_cast<const double*>(data)[offset] : widened(static_cast<const float*>(data)[offset]);
  }
};
