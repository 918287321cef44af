#include "backend/cpu/thread_team.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <limits>
#include <mutex>
#include <stdexcept>
#include <thread>
#include <utility>
#include <vector>

#include "topology/placement.hpp"

namespace linkmeter {
namespace {

/// Threads sleep between rounds, the calls of `run_on_all_threads`. After wake-up they spin at a
/// barrier before starting their timers, so that wake-up latency is excluded from the measurement.
class BoundThreadTeam final : public ThreadTeam {
public:
    BoundThreadTeam(Placement& placement, const CpuSet& cpus) : thread_count_(cpus.size()) {
        if (cpus.empty()) {
            throw std::invalid_argument("make_thread_team: cpus must not be empty");
        }
        for (int thread_index = 0; thread_index < thread_count_; ++thread_index) {
            threads_.emplace_back([this, &placement, thread_index, cpu_id = cpus.ids[thread_index]](
                                      const std::stop_token& stop_token) {
                run_thread_loop(thread_index, placement.bind_thread({{cpu_id}}), stop_token);
            });
        }
        std::unique_lock lock(mutex_);
        work_finished_.wait(lock, [&] { return busy_thread_count_ == 0; });
    }

    double run_on_all_threads(const std::function<void(int)>& work) override {
        std::unique_lock lock(mutex_);
        work_ = &work;
        awake_thread_count_ = 0;
        busy_thread_count_ = thread_count_;
        earliest_start_seconds_ = std::numeric_limits<double>::max();
        latest_end_seconds_ = 0;
        ++started_round_count_;
        lock.unlock();
        work_available_.notify_all();
        lock.lock();
        work_finished_.wait(lock, [&] { return busy_thread_count_ == 0; });
        if (error_) {
            std::rethrow_exception(std::exchange(error_, nullptr));
        }
        return latest_end_seconds_ - earliest_start_seconds_;
    }

    [[nodiscard]] bool are_threads_bound() const override { return are_all_threads_bound_; }

private:
    void run_thread_loop(int thread_index, bool is_bound, const std::stop_token& stop_token) {
        std::unique_lock lock(mutex_);
        are_all_threads_bound_ = are_all_threads_bound_ && is_bound;
        for (std::uint64_t completed_round_count = 0;; ++completed_round_count) {
            if (--busy_thread_count_ == 0) {
                work_finished_.notify_one();
            }
            if (!work_available_.wait(lock, stop_token, [&] {
                    return started_round_count_ > completed_round_count;
                })) {
                return;
            }
            lock.unlock();
            ++awake_thread_count_;
            for (SpinWait spin_wait; awake_thread_count_ < thread_count_;) {
                spin_wait.wait_one_iteration();
            }
            std::exception_ptr error;
            const double start_seconds = get_steady_seconds();
            try {
                (*work_)(thread_index);
            } catch (...) {
                error = std::current_exception();
            }
            const double end_seconds = get_steady_seconds();
            lock.lock();
            earliest_start_seconds_ = std::min(earliest_start_seconds_, start_seconds);
            latest_end_seconds_ = std::max(latest_end_seconds_, end_seconds);
            error_ = error_ ? error_ : error;
        }
    }

    int thread_count_;
    std::mutex mutex_;
    std::condition_variable_any work_available_;
    std::condition_variable work_finished_;
    const std::function<void(int)>* work_ = nullptr;
    std::uint64_t started_round_count_ = 0;
    int busy_thread_count_ = thread_count_;
    bool are_all_threads_bound_ = true;
    double earliest_start_seconds_ = 0;
    double latest_end_seconds_ = 0;
    std::exception_ptr error_;
    std::atomic<int> awake_thread_count_ = 0;
    /// Declared last, so that the threads are joined before the members they use are destroyed.
    std::vector<std::jthread> threads_;
};

}  // namespace

double get_steady_seconds() {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch())
        .count();
}

void SpinWait::wait_one_iteration() {
    // The spin lasts several hundred microseconds. The pause instruction is omitted: it takes up to
    // 50 ns, which would inflate core-to-core latency, and it can cause a hypervisor to deschedule
    // the vCPU.
    constexpr int max_spin_count = 200'000;
    if (spin_count_ < max_spin_count) {
        ++spin_count_;
    } else {
        std::this_thread::yield();
    }
}

std::unique_ptr<ThreadTeam> make_thread_team(Placement& placement, const CpuSet& cpus) {
    return std::make_unique<BoundThreadTeam>(placement, cpus);
}

}  // namespace linkmeter
