#pragma once

#include <stdexcept>
#include <string>

#include "util/reason.hpp"

namespace linkmeter {

/// Invalid command line or input file. Commands exit with code 3.
struct InputError : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// An error that ends a case. `code` becomes the ReasonCode of the case's results.
struct CaseError : std::runtime_error {
    CaseError(ReasonCode reason_code, const std::string& message)
        : std::runtime_error(message), code(reason_code) {}

    ReasonCode code;
};

/// A case cannot run on this host although no hardware is faulty. Only this error produces a
/// skipped result; any other exception that a case throws produces a failed result.
struct Unavailable : CaseError {
    using CaseError::CaseError;
    explicit Unavailable(const std::string& message)
        : CaseError(ReasonCode::unsupported, message) {}
};

/// Converts `error` to a Reason. The code is ReasonCode::other unless `error` is a CaseError.
inline Reason to_reason(const std::exception& error) {
    const auto* case_error = dynamic_cast<const CaseError*>(&error);
    return {case_error != nullptr ? case_error->code : ReasonCode::other, error.what()};
}

}  // namespace linkmeter
