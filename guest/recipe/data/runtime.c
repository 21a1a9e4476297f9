// What the libraries of C and of the compiler lack on wasm64, or have in another form than is called.

// The tags that C++ and longjmp throw with.
__asm__(".globl __cpp_exception\n.tagtype __cpp_exception i64\n__cpp_exception:\n"
        ".globl __c_longjmp\n.tagtype __c_longjmp i64\n__c_longjmp:\n");

// The library's comparisons of long doubles return a long, where the code that calls them expects an int.
typedef unsigned __int128 bits;
static const bits SIGN = (bits)1 << 127, INFINITE = (bits)0x7fff << 112;

static bits bits_of(long double x) {
  union { long double number; bits bits; } both = {x};
  return both.bits;
}

// rank orders all numbers as integers, with both zeros equal.
static __int128 rank(long double x) {
  __int128 magnitude = bits_of(x) & ~SIGN;
  return bits_of(x) & SIGN ? -magnitude : magnitude;
}

int __unordtf2(long double a, long double b) { return (bits_of(a) & ~SIGN) > INFINITE || (bits_of(b) & ~SIGN) > INFINITE; }

static int compare(long double a, long double b, int if_unordered) {
  return __unordtf2(a, b) ? if_unordered : (rank(a) > rank(b)) - (rank(a) < rank(b));
}

int __eqtf2(long double a, long double b) { return compare(a, b, 1); }
int __netf2(long double a, long double b) { return compare(a, b, 1); }
int __lttf2(long double a, long double b) { return compare(a, b, 1); }
int __letf2(long double a, long double b) { return compare(a, b, 1); }
int __gttf2(long double a, long double b) { return compare(a, b, -1); }
int __getf2(long double a, long double b) { return compare(a, b, -1); }

// CPython has the other stubs of condition variables, and link.sh takes the C library's out.
int pthread_cond_broadcast(void *condition) { return 0; }
