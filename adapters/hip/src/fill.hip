// Repeats a pattern over rows of words. ferrule_stream::FILL_KERNEL describes the parameters.
// Threads step through a row by a multiple of the period, so each needs only one word of the pattern.

typedef unsigned long long u64;

struct alignas(16) Wide {
  unsigned parts[4];
};

union Pattern {
  unsigned char bytes[512];
  unsigned words[128];
  Wide wides[32];
};

template <class Word>
__device__ void fill(char *start, u64 pitch, u64 words, u64 rows, u64 first, u64 step, Word word) {
  for (u64 row = blockIdx.y; row < rows; row += gridDim.y)
    for (u64 index = first; index < words; index += step)
      reinterpret_cast<Word *>(start + row * pitch)[index] = word;
}

extern "C" __global__ void ferrule_fill(char *start, u64 pitch, u64 words, u64 rows, unsigned word_bytes,
                                        unsigned period, Pattern pattern) {
  unsigned thread = blockIdx.x * blockDim.x + threadIdx.x, threads = gridDim.x * blockDim.x;
  unsigned step = threads - threads % period, phase = thread % period;
  if (thread >= step)
    return;
  if (word_bytes == 16)
    fill(start, pitch, words, rows, thread, step, pattern.wides[phase]);
  else if (word_bytes == 4)
    fill(start, pitch, words, rows, thread, step, pattern.words[phase]);
  else
    fill(start, pitch, words, rows, thread, step, pattern.bytes[phase]);
}
