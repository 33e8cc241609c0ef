// Has no CUDA of its own. Loads, calls and unloads each library that it is given.
#include <dlfcn.h>

#include <cstdio>

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) {
    void* library = dlopen(argv[i], RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) {
      std::puts(dlerror());
      return 2;
    }
    if (reinterpret_cast<int (*)()>(dlsym(library, "report"))() != 0) return 1;
    dlclose(library);
  }
  return 0;
}
