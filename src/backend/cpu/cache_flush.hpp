#pragma once

#include <cstddef>

#include "util/errors.hpp"

// Highway's FlushCacheline is a no-op outside x86, where cache latency would then be reported as
// memory latency.

namespace linkmeter {

#ifdef __x86_64__
inline void flush_cache_line(const std::byte* line) {
    asm volatile("clflush %0" : : "m"(*line) : "memory");
}
inline void wait_for_flushes() {
    asm volatile("mfence" : : : "memory");
}
#elif defined(__aarch64__)
inline void flush_cache_line(const std::byte* line) {
    asm volatile("dc civac, %0" : : "r"(line) : "memory");
}
inline void wait_for_flushes() {
    asm volatile("dsb sy" : : : "memory");
}
#elif defined(__powerpc64__)
inline void flush_cache_line(const std::byte* line) {
    asm volatile("dcbf 0, %0" : : "r"(line) : "memory");
}
inline void wait_for_flushes() {
    asm volatile("sync" : : : "memory");
}
#else
inline void flush_cache_line(const std::byte* /*line*/) {
    throw Unavailable("cache line flush is not implemented for this CPU architecture");
}
inline void wait_for_flushes() {}
#endif

}  // namespace linkmeter
