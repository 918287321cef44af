#pragma once

#include "import/importer.hpp"

namespace linkmeter::nvbandwidth {

Importer make_importer();

}  // namespace linkmeter::nvbandwidth
