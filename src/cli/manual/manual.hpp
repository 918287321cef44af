#pragma once

#include <string>

#include "cli/command.hpp"

namespace linkmeter {

std::string generate_man_page(const Commands& commands);
std::string generate_bash_completion(const Commands& commands);

}  // namespace linkmeter
