// Multiplies matrices with oneMKL, from USM and from buffers, and checks the results.
#include <cstdio>
#include <oneapi/mkl/blas.hpp>
#include <sycl/sycl.hpp>
#include <vector>

int main() {
  constexpr int m = 96, n = 80, k = 112;
  constexpr auto plain = oneapi::mkl::transpose::nontrans;
  // Small whole numbers keep every sum exact.
  std::vector<float> a(m * k), b(k * n), expected(m * n), from_usm(m * n), from_buffers(m * n);
  for (int i = 0; i < m * k; i++)
    a[i] = i % 7 - 3;
  for (int i = 0; i < k * n; i++)
    b[i] = i % 5 - 2;
  for (int i = 0; i < m * n; i++)
    for (int j = 0; j < k; j++)
      expected[i] += 2 * a[i / n * k + j] * b[j * n + i % n];

  sycl::queue q;
  float *da = sycl::malloc_device<float>(a.size(), q), *db = sycl::malloc_device<float>(b.size(), q),
        *dc = sycl::malloc_device<float>(m * n, q);
  std::vector<sycl::event> copied = {q.copy(a.data(), da, a.size()), q.copy(b.data(), db, b.size())};
  auto multiplied = oneapi::mkl::blas::row_major::gemm(q, plain, plain, m, n, k, 2.f, da, k, db, n, 0.f, dc, n, copied);
  q.copy(dc, from_usm.data(), m * n, multiplied).wait();
  for (float *memory : {da, db, dc})
    sycl::free(memory, q);
  {
    sycl::buffer<float> ba(a), bb(b), bc(from_buffers);
    oneapi::mkl::blas::row_major::gemm(q, plain, plain, m, n, k, 2.f, ba, k, bb, n, 0.f, bc, n);
  }
  std::printf("usm %s\nbuffers %s\n", from_usm == expected ? "ok" : "FAIL", from_buffers == expected ? "ok" : "FAIL");
  return from_usm != expected || from_buffers != expected;
}
