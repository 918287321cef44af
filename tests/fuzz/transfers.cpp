#include "model/component_id.hpp"
#include "probes/transfer/transfer_syntax.hpp"
#include "tests/fuzz/target.hpp"

namespace linkmeter {

void fuzz_input(std::string_view input) {
    for (const auto& transfer : parse_transfers(input)) {
        check_invariant(is_gpu_id(transfer.executor), "the executor is not a GPU");
    }
}

}  // namespace linkmeter
