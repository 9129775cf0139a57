// The floating-point functions of OpenCL.std. The C library of each target is within OpenCL's limits of
// accuracy. What C lacks, or defines differently at the edges, is built here.

namespace ferrule::cl {

FROM_LIBM_1(acos) FROM_LIBM_1(acosh) FROM_LIBM_1(asin) FROM_LIBM_1(asinh) FROM_LIBM_1(atan) FROM_LIBM_1(atanh)
FROM_LIBM_1(cos) FROM_LIBM_1(cosh) FROM_LIBM_1(sin) FROM_LIBM_1(sinh) FROM_LIBM_1(tan) FROM_LIBM_1(tanh)
FROM_LIBM_1(exp) FROM_LIBM_1(exp2) FROM_LIBM_1(expm1) FROM_LIBM_1(erf) FROM_LIBM_1(erfc)
FROM_LIBM_1(log) FROM_LIBM_1(log2) FROM_LIBM_1(log10) FROM_LIBM_1(log1p) FROM_LIBM_1(logb)
FROM_LIBM_1(lgamma) FROM_LIBM_1(tgamma) FROM_LIBM_1(round) FROM_LIBM_1(sqrt)
FROM_LIBM_2(atan2) FROM_LIBM_2(fdim) FROM_LIBM_2(hypot) FROM_LIBM_2(pow) FROM_LIBM_2(remainder)

using target::cbrt;
using target::cospi;
using target::exp10;
using target::native_sqrt_of_normal;
using target::rsqrt;
using target::rsqrt_of_normal;
using target::sinpi;

constexpr f64 PI = 3.14159265358979323846;

template <class T> FN T acospi(T x) { return acos(x) / T(PI); }
template <class T> FN T asinpi(T x) { return asin(x) / T(PI); }
template <class T> FN T atanpi(T x) { return atan(x) / T(PI); }
template <class T> FN T atan2pi(T y, T x) { return atan2(y, x) / T(PI); }
template <class T> FN T tanpi(T x) { return sinpi(x) / (cospi(x) + T(0)); }
template <class T> FN T mad(T a, T b, T c) { return target::multiply_add(a, b, c); }
template <class T> FN T maxmag(T a, T b) { return fabs(a) > fabs(b) ? a : fabs(b) > fabs(a) ? b : fmax(a, b); }
template <class T> FN T minmag(T a, T b) { return fabs(a) < fabs(b) ? a : fabs(b) < fabs(a) ? b : fmin(a, b); }

FN f16 copysign(f16 x, f16 sign) { return bit_cast<f16>(u16(magnitude_bits(x) | (sign.bits & SIGN_BIT<f16>))); }
FN f16 fma(f16 a, f16 b, f16 c) { return f16(f64(a) * f64(b) + f64(c)); }

FN f16 nan(u16) { return quiet_nan<f16>(); }
FN f32 nan(u32) { return quiet_nan<f32>(); }
FN f64 nan(u64) { return quiet_nan<f64>(); }

template <class T> FN T nextafter(T x, T toward) {
  if (op::Unordered(x, toward)) return quiet_nan<T>();
  if (x == toward) return toward;
  if (x == 0) return bit_cast<T>(Unsigned<T>((bits_of(toward) & SIGN_BIT<T>) | 1));
  return step_from_zero(x, (x < toward) == (x > 0));
}

template <class T> FN i32 ilogb(T x) { return x == 0 ? LOWEST<i32> : op::IsFinite(x) ? i32(logb(x)) : HIGHEST<i32>; }

// The exponent may have more digits than `T`, so it is split into two parts that have not.
template <class T> FN T pown(T x, i32 n) {
  i32 low = sizeof(T) == 8 || (-0x1000000 <= n && n <= 0x1000000) ? 0 : n % 256;
  return low == 0 ? pow(x, T(n)) : pow(x, T(n - low)) * pow(x, T(low));
}

template <class T> FN T powr(T x, T y) {
  bool undefined = x < 0 || op::Unordered(x, y) || (y == 0 && (x == 0 || op::IsInf(x))) || (x == 1 && op::IsInf(y));
  return undefined ? quiet_nan<T>() : pow(fabs(x), y);
}

// The last factor makes up for the rounding of 1/n, which the power would magnify.
template <class T> FN T rootn(T x, i32 n) {
  if (n == 0 || (x < 0 && n % 2 == 0)) return quiet_nan<T>();
  f64 size = fabs(f64(x)), inverse = 1.0 / n, root = pow(size, inverse);
  if (root != 0 && op::IsFinite(root)) root = fma(root, log(size) * fma(-inverse, f64(n), 1.0) * inverse, root);
  return T(n % 2 ? copysign(root, f64(x)) : root);
}

template <class T, class Stored> FN T sincos(T x, Stored *second) {
  T sine, cosine;
  if constexpr (sizeof(T) == 4) ::sincosf(x, &sine, &cosine);
  else ::sincos(x, &sine, &cosine);
  *second = Stored(cosine);
  return sine;
}

// Any other function with a second result is two functions here. `second_of_f` gives what `f` stores.
template <class T> FN T modf(T x) { return copysign(op::IsInf(x) ? T(0) : x - trunc(x), x); }
template <class T> FN T second_of_modf(T x) { return trunc(x); }

template <class T> FN T fract(T x) {
  if (x == 0 || x != x) return x;
  if (op::IsInf(x)) return T(copysign(0.f, f32(x)));
  T rest = T(x - floor(x));
  return rest < 1 ? rest : step_from_zero(rest, false);
}
template <class T> FN T second_of_fract(T x) { return T(floor(x)); }

template <class T> FN T frexp(T x) {
  i32 exponent;
  return split(x, exponent);
}
template <class T> FN i32 second_of_frexp(T x) {
  i32 exponent;
  split(x, exponent);
  return op::IsFinite(x) ? exponent : 0;
}

template <class T> FN T lgamma_r(T x) { return lgamma(x); }
template <class T> FN i32 second_of_lgamma_r(T x) {
  return x > 0 ? 1 : x != x || x == floor(x) ? 0 : fmod(floor(x), T(2)) == 0 ? 1 : -1;
}

// OpenCL wants seven bits of the quotient, where C promises three.
template <class T> FN T remquo(T x, T y) { return remainder(x, y); }
template <class T> FN i32 second_of_remquo(T x, T y) {
  if (!op::IsFinite(x) || y != y || y == 0) return 0;
  T unit = fabs(y), rest = fmod(fabs(x), 128 * unit);
  i32 quotient = i32(rint(rest / unit - remainder(rest, unit) / unit)) & 127;
  return op::SignBitSet(x) != op::SignBitSet(y) ? -quotient : quotient;
}

// The accuracy of the `native_` functions is up to the device.
template <class T> FN T native_sin(T x) { return sizeof(T) == 4 ? target::native_sin(x) : sin(x); }
template <class T> FN T native_cos(T x) { return sizeof(T) == 4 ? target::native_cos(x) : cos(x); }
template <class T> FN T native_exp2(T x) { return sizeof(T) == 4 ? target::native_exp2(x) : exp2(x); }
template <class T> FN T native_log2(T x) { return sizeof(T) == 4 ? target::native_log2(x) : log2(x); }
template <class T> FN T native_sqrt(T x) { return sizeof(T) == 4 ? target::approximate_sqrt(x) : sqrt(x); }
template <class T> FN T native_divide(T a, T b) { return sizeof(T) == 4 ? target::native_divide(a, b) : a / b; }
template <class T> FN T native_tan(T x) { return native_divide(native_sin(x), native_cos(x)); }
template <class T> FN T native_exp(T x) { return native_exp2(x * T(1.4426950408889634)); }
template <class T> FN T native_exp10(T x) { return native_exp2(x * T(3.321928094887362)); }
template <class T> FN T native_log(T x) { return native_log2(x) * T(0.6931471805599453); }
template <class T> FN T native_log10(T x) { return native_log2(x) * T(0.3010299956639812); }
template <class T> FN T native_powr(T x, T y) { return native_exp2(y * native_log2(x)); }
template <class T> FN T native_recip(T x) { return native_divide(T(1), x); }
template <class T> FN T native_rsqrt(T x) { return rsqrt(x); }

// The other `half_` functions are the full ones.
template <class T> FN T divide(T a, T b) { return sizeof(T) == 4 ? target::approximate_divide(a, b) : a / b; }
template <class T> FN T recip(T x) { return divide(T(1), x); }

template <class T> FN T fclamp(T x, T low, T high) { return fmin(fmax(x, low), high); }
template <class T> FN T fmax_common(T a, T b) { return fmax(a, b); }
template <class T> FN T fmin_common(T a, T b) { return fmin(a, b); }
template <class T> FN T degrees(T x) { return x * T(180 / PI); }
template <class T> FN T radians(T x) { return x * T(PI / 180); }
template <class T> FN T mix(T a, T b, T share) { return a + (b - a) * share; }
template <class T> FN T step(T edge, T x) { return x < edge ? 0 : 1; }
template <class T> FN T sign(T x) { return x != x ? 0 : x == 0 ? x : copysign(T(1), x); }

template <class T> FN T smoothstep(T low, T high, T x) {
  T t = fclamp((x - low) / (high - low), T(0), T(1));
  return t * t * (3 - 2 * t);
}

// The geometric functions take whole vectors. A scalar comes as a vector of one.
template <class T, u32 N> FN T dot(Vec<T, N> a, Vec<T, N> b) {
  T sum = a.e[0] * b.e[0];
  for (u32 i = 1; i < N; i++) sum = mad(a.e[i], b.e[i], sum);
  return sum;
}

template <class T, u32 N> FN Vec<T, N> cross(Vec<T, N> a, Vec<T, N> b) {
  Vec<T, N> product = {};
  for (u32 i = 0; i < 3; i++) product.e[i] = a.e[(i + 1) % 3] * b.e[(i + 2) % 3] - a.e[(i + 2) % 3] * b.e[(i + 1) % 3];
  return product;
}

template <class T, u32 N> FN Vec<T, N> scaled(Vec<T, N> v, T factor) {
  for (T &element : v.e) element *= factor;
  return v;
}

template <class T, u32 N> FN Vec<T, N> difference(Vec<T, N> a, Vec<T, N> b) {
  for (u32 i = 0; i < N; i++) a.e[i] -= b.e[i];
  return a;
}

// A power of two that brings a vector to where its squares neither overflow nor lose digits.
template <class T> FN T safe_scale(T square) {
  constexpr T LARGE = T(sizeof(T) == 4 ? 0x1p90 : 0x1p600);
  return op::IsInf(square) ? 1 / LARGE : square < 1 / LARGE ? LARGE : 1;
}

template <class T, u32 N> FN T length(Vec<T, N> v) {
  T scale = safe_scale(dot(v, v));
  if (scale == 1) return sqrt(dot(v, v));
  v = scaled(v, scale);
  return sqrt(dot(v, v)) / scale;
}

template <class T, u32 N> FN Vec<T, N> fast_normalize(Vec<T, N> v) {
  T square = dot(v, v);
  return square == 0 ? v : scaled(v, rsqrt(square));
}

template <class T, u32 N> FN Vec<T, N> normalize(Vec<T, N> v) {
  v = scaled(v, safe_scale(dot(v, v)));
  if (op::IsInf(dot(v, v)))
    for (T &element : v.e) element = copysign(T(op::IsInf(element)), element);
  return fast_normalize(v);
}

template <class T, u32 N> FN T fast_length(Vec<T, N> v) { return native_sqrt(dot(v, v)); }
template <class T, u32 N> FN T distance(Vec<T, N> a, Vec<T, N> b) { return length(difference(a, b)); }
template <class T, u32 N> FN T fast_distance(Vec<T, N> a, Vec<T, N> b) { return fast_length(difference(a, b)); }

} // namespace ferrule::cl
