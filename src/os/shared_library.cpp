#include "os/shared_library.hpp"

#include <dlfcn.h>

#include <stdexcept>

namespace linkmeter {

SharedLibrary::SharedLibrary(const std::string& file)
    : handle_(dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL)) {
    if (handle_ == nullptr) {
        throw std::runtime_error(dlerror());
    }
}

void* SharedLibrary::find_symbol(const char* symbol) const {
    return dlsym(handle_, symbol);
}

}  // namespace linkmeter
