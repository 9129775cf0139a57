// Prints the name of each device that libsycl shows or, given an argument, of its default device.

#include <iostream>
#include <sycl/detail/core.hpp>

int main(int argc, char **) try {
    auto devices = argc > 1 ? std::vector{sycl::device{}} : sycl::device::get_devices();
    // On stderr, since libsycl prints remarks of its own on stdout.
    for (const auto &device : devices) std::cerr << device.get_info<sycl::info::device::name>() << '\n';
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
