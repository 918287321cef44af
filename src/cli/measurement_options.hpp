#pragma once

#include <string>
#include <vector>

#include "cli/command.hpp"
#include "run/supervisor.hpp"

namespace linkmeter {

Option make_gpu_option(Option::Values& gpu_selectors);
/// `default_value` appears only in the help text.
Option make_timeout_option(Option::Value& timeout, const std::string& default_value);

/// The options that select what to measure and the timeout.
class MeasurementOptions {
public:
    explicit MeasurementOptions(Profile default_profile) : default_profile_(default_profile) {}

    /// `extra_probes` are additional `--probe` names that the command implements itself. The
    /// command must remove those names from `get_probes()` before it calls `make_job`.
    Options get_options(const std::vector<std::string>& extra_probes = {});
    Option::Values& get_probes() { return probes_; }
    /// `make_job` and `get_timeouts` throw InputError for an invalid option value.
    [[nodiscard]] Job make_job() const;
    [[nodiscard]] Timeouts get_timeouts() const;
    /// For a command that measures nothing: throws InputError if any option but --timeout was
    /// given.
    void reject_measurement_options() const;

private:
    [[nodiscard]] Profile get_profile() const;

    Profile default_profile_;
    Option::Value profile_;
    Option::Values probes_;
    Option::Values gpu_selectors_;
    Option::Values sizes_;
    Option::Values transfers_;
    Option::Values reuse_counts_;
    Option::Value timeout_;
};

/// The values of `--reuse`, sorted and without duplicates. Throws InputError.
std::vector<int> parse_reuse_counts(const Option::Values& values);

/// Returns `exit_failed` if a measurement failed or the run timed out, otherwise `exit_unknown` if
/// the run was interrupted, otherwise `exit_ok`.
int get_measurement_exit_code(const Run& run);

}  // namespace linkmeter
