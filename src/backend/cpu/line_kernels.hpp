#pragma once

#include <cstddef>
#include <string>

#include "backend/cpu/cpu.hpp"

// Loops over whole, aligned cache lines, using the widest vector instructions that the CPU
// supports.

namespace linkmeter {

inline constexpr std::size_t cache_line_bytes = 64;

std::string get_vector_instruction_set();
void fill_lines(std::byte* data, std::size_t line_count, DataPattern pattern, StoreMode store_mode);
bool verify_lines(const std::byte* data, std::size_t line_count, DataPattern pattern);
void copy_lines(std::byte* destination, const std::byte* source, std::size_t line_count,
                StoreMode store_mode);

}  // namespace linkmeter
