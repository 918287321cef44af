#include <array>

#include "import/comm_scope/comm_scope_importer.hpp"
#include "import/importer.hpp"
#include "import/nvbandwidth/nvbandwidth_importer.hpp"

namespace linkmeter {

std::span<const Importer> get_importers() {
    // To support another tool, add a directory with its parser and one entry here.
    static const std::array importers{
        nvbandwidth::make_importer(),
        comm_scope::make_importer(),
    };
    return importers;
}

}  // namespace linkmeter
