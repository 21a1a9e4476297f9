// Packages declare methods, getters and setters without the parameters that they do not use. Other systems let that pass,
// but WebAssembly traps. So CPython gives each such function only as many arguments as it takes. This file is included
// first in each of CPython's own, and takes the place of the header that does the same for Emscripten.
#define Py_EMSCRIPTEN_TRAMPOLINE_H
#define _Py_EmscriptenTrampoline_Init(runtime)

// A pointer to a function is its slot in a table. parameters.py fills this in for each slot.
extern unsigned char drawbridge_parameter_counts[];

static inline void *call_any_method(void *method, void *self, void *arguments, void *keywords) {
  switch (drawbridge_parameter_counts[(unsigned long)method]) {
  case 0:
    return ((void *(*)(void))method)();
  case 1:
    return ((void *(*)(void *))method)(self);
  case 2:
    return ((void *(*)(void *, void *))method)(self, arguments);
  default:
    return ((void *(*)(void *, void *, void *))method)(self, arguments, keywords);
  }
}

static inline int call_any_setter(void *setter, void *self, void *value, void *closure) {
  if (drawbridge_parameter_counts[(unsigned long)setter] == 2) {
    return ((int (*)(void *, void *))setter)(self, value);
  }
  return ((int (*)(void *, void *, void *))setter)(self, value, closure);
}

#define _PyCFunction_TrampolineCall(method, self, arguments) call_any_method(method, self, arguments, 0)
#define _PyCFunctionWithKeywords_TrampolineCall call_any_method
#define descr_get_trampoline_call(getter, self, closure) call_any_method(getter, self, closure, 0)
#define descr_set_trampoline_call call_any_setter
