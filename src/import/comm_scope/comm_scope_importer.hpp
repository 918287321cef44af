#pragma once

#include "import/importer.hpp"

namespace linkmeter::comm_scope {

Importer make_importer();

}  // namespace linkmeter::comm_scope
