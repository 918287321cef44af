#pragma once

#include <string>

namespace linkmeter {

/// A library loaded with dlopen. It is never unloaded, because GPU libraries leave threads and exit
/// handlers behind.
class SharedLibrary {
public:
    /// Throws with the dynamic loader's message.
    explicit SharedLibrary(const std::string& file);

    /// Returns null if the library does not export `symbol`.
    template <class Function>
    Function* find_function(const char* symbol) const {
        return reinterpret_cast<Function*>(find_symbol(symbol));
    }

private:
    void* find_symbol(const char* symbol) const;

    void* handle_;
};

}  // namespace linkmeter
