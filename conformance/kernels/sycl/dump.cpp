// Stands in for libsycl's registration call, and so gets exactly what an adapter would be given.
// Writes each image to <target>.image and its program metadata to <target>.metadata, one entry a
// line: the name, then "u32" and a number, or "bytes" and hex digits.
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <string>

struct Property {
  const char *name;
  const unsigned char *bytes;
  std::uint32_t type;
  std::uint64_t size_or_value;
};

struct PropertySet {
  const char *name;
  const Property *begin, *end;
};

struct Image {
  std::uint16_t version;
  std::uint8_t kind, format;
  const char *target, *compile_options, *link_options, *manifest_begin, *manifest_end, *begin, *end;
  const void *entries_begin, *entries_end;
  const PropertySet *sets_begin, *sets_end;
};

struct Library {
  std::uint16_t version, count;
  const Image *images;
};

static void write_property(std::ofstream &out, const Property &property) {
  out << property.name;
  if (!property.bytes) {
    out << " u32 " << property.size_or_value << '\n';
    return;
  }
  out << " bytes ";
  for (std::uint64_t i = 0; i < property.size_or_value; i++) {
    char digits[3];
    std::snprintf(digits, sizeof digits, "%02x", property.bytes[i]);
    out << digits;
  }
  out << '\n';
}

extern "C" void __sycl_register_lib(const Library *library) {
  for (const Image *image = library->images; image != library->images + library->count; image++) {
    std::string target = image->target;
    std::ofstream(target + ".image", std::ios::binary).write(image->begin, image->end - image->begin);
    std::ofstream metadata(target + ".metadata");
    for (const PropertySet *set = image->sets_begin; set != image->sets_end; set++)
      if (std::strcmp(set->name, "SYCL/program metadata") == 0)
        for (const Property *property = set->begin; property != set->end; property++)
          write_property(metadata, *property);
  }
}

extern "C" void __sycl_unregister_lib(const Library *) {}

int main() {}
