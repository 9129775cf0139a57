// Whether two types are passed alike. Signedness and const do not count, and void* fits any pointer.
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <type_traits>

template <class T> using pointee = std::remove_cv_t<std::remove_pointer_t<T>>;
template <class T> constexpr bool is_untyped = std::is_void_v<T> || std::is_function_v<T>;
template <class T> constexpr bool is_record = std::is_class_v<T> || std::is_union_v<T>;

template <class A, class B> constexpr bool alike() {
    if constexpr (std::is_pointer_v<A> && std::is_pointer_v<B>) {
        if constexpr (is_untyped<pointee<A>> || is_untyped<pointee<B>>) {
            return true;
        } else {
            return alike<pointee<A>, pointee<B>>();
        }
    } else if constexpr (is_record<A> || is_record<B> || std::is_void_v<A> || std::is_void_v<B>) {
        return std::is_same_v<A, B>;
    } else {
        return sizeof(A) == sizeof(B) && std::is_floating_point_v<A> == std::is_floating_point_v<B>;
    }
}

template <class R, class... A, class S, class... B> constexpr bool called_alike(R (*)(A...), S (*)(B...)) {
    if constexpr (sizeof...(A) == sizeof...(B)) {
        return alike<R, S>() && (alike<A, B>() && ...);
    } else {
        return false;
    }
}

// The pointer type of a function, without its noexcept.
template <class R, class... A> auto c_function(R (*function)(A...)) -> decltype(function);
