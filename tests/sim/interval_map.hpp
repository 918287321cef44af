#pragma once

#include <cstdint>
#include <iterator>
#include <map>

namespace linkmeter::sim {

using Address = std::uintptr_t;

/// Maps every address to a value, stored as intervals of equal values.
template <class Value>
class IntervalMap {
public:
    [[nodiscard]] const Value& get_value(Address address) const {
        return std::prev(intervals_.upper_bound(address))->second;
    }

    void assign_range(Address begin_address, Address end_address, const Value& value) {
        if (begin_address == end_address) {
            return;
        }
        const Value value_after = get_value(end_address);
        intervals_.erase(intervals_.lower_bound(begin_address),
                         intervals_.upper_bound(end_address));
        if (!(get_value(begin_address) == value)) {
            intervals_.emplace(begin_address, value);
        }
        if (!(value_after == value)) {
            intervals_.emplace(end_address, value_after);
        }
    }

    /// Calls visit(begin, end, value) for each interval within the range, in address order.
    void visit_intervals(Address begin_address, Address end_address, const auto& visit) const {
        for (auto interval = std::prev(intervals_.upper_bound(begin_address));
             begin_address < end_address; ++interval) {
            const auto next_interval = std::next(interval);
            const Address interval_end =
                next_interval == intervals_.end() || next_interval->first > end_address
                    ? end_address
                    : next_interval->first;
            visit(begin_address, interval_end, interval->second);
            begin_address = interval_end;
        }
    }

private:
    std::map<Address, Value> intervals_{{0, Value{}}};
};

}  // namespace linkmeter::sim
