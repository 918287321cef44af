#pragma once

#include <cstddef>
#include <string>

namespace linkmeter {

/// A buffer may use at most half of the free memory of its GPU or NUMA node.
constexpr std::size_t get_usable_capacity(std::size_t free_bytes) {
    return free_bytes / 2;
}

/// Throws Unavailable if `bytes` exceeds half of `free_bytes`. The message names `component_id`,
/// the GPU or NUMA node that lacks the memory.
void require_capacity(std::size_t bytes, std::size_t free_bytes, const std::string& component_id);

}  // namespace linkmeter
