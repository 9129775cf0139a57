// Atomics. A target has relaxed ones on 32 and 64 bits. Orders come from fences around those, and the
// other types and operations from compare-and-swap.

namespace ferrule::atomic {

// Puts the fences that an order asks for around its own lifetime.
struct Fences {
  u32 scope, order;

  FN Fences(u32 scope, u32 order) : scope(scope), order(order) { memory_barrier(scope, order & ~ACQUIRE); }
  FN ~Fences() { memory_barrier(scope, order & (ACQUIRE | ACQUIRE_RELEASE | SEQUENTIAL) ? ACQUIRE : 0); }
};

// Replaces the value by `change(value)`. A narrow value is changed inside the word that holds it.
template <class T, class Change> FN T update(ptr at, u32 scope, Change change) {
  using Word = Wrapping<T>;
  u32 skipped = sizeof(T) < 4 ? u64(at) % 4 : 0, shift = 8 * skipped;
  Word *word = (Word *)(at - skipped), mask = Word(HIGHEST<Unsigned<T>>) << shift;
  for (Word seen = target::atomic_load(word, scope);;) {
    T old = bit_cast<T>(Unsigned<T>(seen >> shift));
    Word found = target::atomic_cas(word, scope, seen, Word((seen & ~mask) | Word(bits_of(T(change(old)))) << shift));
    if (found == seen) return old;
    seen = found;
  }
}

#define READ_MODIFY_WRITE(name, has_native, native, changed)              \
  template <class T> FN T name(ptr at, u32 scope, u32 order, T value) {   \
    Fences fences(scope, order);                                          \
    if constexpr (sizeof(T) >= 4 && has_native) return native((T *)at, scope, value); \
    else return update<T>(at, scope, [=](T old) { return changed; });     \
  }

READ_MODIFY_WRITE(Exchange, true, target::atomic_exchange, value)
READ_MODIFY_WRITE(Add, true, target::atomic_add, old + value)
READ_MODIFY_WRITE(Min, true, target::atomic_min, smaller(old, value))
READ_MODIFY_WRITE(Max, true, target::atomic_max, larger(old, value))
READ_MODIFY_WRITE(And, true, target::atomic_and, old & value)
READ_MODIFY_WRITE(Or, true, target::atomic_or, old | value)
READ_MODIFY_WRITE(Xor, true, target::atomic_xor, old ^ value)
READ_MODIFY_WRITE(FAdd, target::HAS_FLOAT_ADD<T>, target::atomic_add, old + value)

template <class T> FN T FMin(ptr at, u32 scope, u32 order, T value) {
  Fences fences(scope, order);
  return update<T>(at, scope, [=](T old) { return cl::fmin(+old, +value); });
}

template <class T> FN T FMax(ptr at, u32 scope, u32 order, T value) {
  Fences fences(scope, order);
  return update<T>(at, scope, [=](T old) { return cl::fmax(+old, +value); });
}

template <class T> FN T CompareExchange(ptr at, u32 scope, u32 order, T value, T expected) {
  Fences fences(scope, order);
  if constexpr (sizeof(T) >= 4) return target::atomic_cas((T *)at, scope, expected, value);
  else return update<T>(at, scope, [=](T old) { return old == expected ? value : old; });
}

template <class T> FN T Load(ptr at, u32 scope, u32 order) {
  Fences fences(scope, order & ACQUIRE_RELEASE ? ACQUIRE : order);
  return target::atomic_load((T *)at, scope);
}

template <class T> FN void Store(ptr at, u32 scope, u32 order, T value) {
  memory_barrier(scope, order);
  target::atomic_store((T *)at, scope, value);
}

} // namespace ferrule::atomic
