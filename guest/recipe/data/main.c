// The data bundle's interpreter. link.sh lists its extension modules in modules.h.
#include <Python.h>
#include <wasi/libc-environ.h>

#define MODULE(name, init) PyObject *init(void);
#include "modules.h"
#undef MODULE

#define MODULE(name, init) {name, init},
static struct _inittab modules[] = {
#include "modules.h"
    {NULL, NULL},
};

unsigned char drawbridge_parameter_counts[1 << 15] = "<parameter counts>"; // see trampoline.h

static void check(PyStatus status) {
  if (PyStatus_Exception(status)) {
    Py_ExitStatusException(status);
  }
}

// A module's constructors may use Python, as they could in a shared library. So they wait until it has started.
void __real___wasm_call_ctors(void);
void __wrap___wasm_call_ctors(void) {}

int main(int argc, char **argv) {
  __wasilibc_initialize_environ();
  PyImport_ExtendInittab(modules);
  PyPreConfig preconfig;
  PyPreConfig_InitPythonConfig(&preconfig);
  check(Py_PreInitializeFromBytesArgs(&preconfig, argc, argv));
  PyConfig config;
  PyConfig_InitPythonConfig(&config);
  check(PyConfig_SetBytesArgv(&config, argc, argv));
  check(Py_InitializeFromConfig(&config));
  __real___wasm_call_ctors();
  _exit(Py_RunMain()); // their destructors would use it after its end
}
