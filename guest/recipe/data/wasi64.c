// Lets a C library with 64-bit pointers and sizes make the calls of WASI, whose own are 32 bits wide. The linker puts
// each function here in the place of the library's. Memory never passes 4 GiB, so every value fits.
#include <errno.h>
#include <stdint.h>
#include <wasi/api.h>

// WRAP declares the library's function, and begins the one that takes its place.
#define WRAP(name, ...) \
  __wasi_errno_t __real___wasi_##name(__VA_ARGS__); \
  __wasi_errno_t __wrap___wasi_##name(__VA_ARGS__)

// A read or write may do less than was asked, so buffers past this many are left for the next.
enum { MAX_BUFFERS = 16 };

typedef struct {
  struct { uint32_t start, length; } items[MAX_BUFFERS];
  size_t count;
} narrow_buffers;

static narrow_buffers narrow(const void *wide, size_t count) {
  const __wasi_iovec_t *buffers = wide;
  narrow_buffers result = {.count = count < MAX_BUFFERS ? count : MAX_BUFFERS};
  for (size_t i = 0; i < result.count; i++) {
    result.items[i].start = (uintptr_t)buffers[i].buf;
    result.items[i].length = buffers[i].buf_len;
  }
  return result;
}

// cleared zeroes a size, of which the host will write only the lower half.
static size_t *cleared(size_t *size) {
  *size = 0;
  return size;
}

WRAP(fd_read, __wasi_fd_t fd, const __wasi_iovec_t *wide, size_t count, size_t *done) {
  narrow_buffers buffers = narrow(wide, count);
  return __real___wasi_fd_read(fd, (void *)buffers.items, buffers.count, cleared(done));
}

WRAP(fd_write, __wasi_fd_t fd, const __wasi_ciovec_t *wide, size_t count, size_t *done) {
  narrow_buffers buffers = narrow(wide, count);
  return __real___wasi_fd_write(fd, (void *)buffers.items, buffers.count, cleared(done));
}

WRAP(fd_pread, __wasi_fd_t fd, const __wasi_iovec_t *wide, size_t count, __wasi_filesize_t offset, size_t *done) {
  narrow_buffers buffers = narrow(wide, count);
  return __real___wasi_fd_pread(fd, (void *)buffers.items, buffers.count, offset, cleared(done));
}

WRAP(fd_pwrite, __wasi_fd_t fd, const __wasi_ciovec_t *wide, size_t count, __wasi_filesize_t offset, size_t *done) {
  narrow_buffers buffers = narrow(wide, count);
  return __real___wasi_fd_pwrite(fd, (void *)buffers.items, buffers.count, offset, cleared(done));
}

WRAP(fd_readdir, __wasi_fd_t fd, uint8_t *buffer, size_t length, __wasi_dircookie_t cookie, size_t *done) {
  return __real___wasi_fd_readdir(fd, buffer, length, cookie, cleared(done));
}

WRAP(path_readlink, __wasi_fd_t fd, const char *path, uint8_t *buffer, size_t length, size_t *done) {
  return __real___wasi_path_readlink(fd, path, buffer, length, cleared(done));
}

WRAP(poll_oneoff, const __wasi_subscription_t *subscriptions, __wasi_event_t *events, size_t count, size_t *done) {
  return __real___wasi_poll_oneoff(subscriptions, events, count, cleared(done));
}

WRAP(args_sizes_get, size_t *count, size_t *size) {
  return __real___wasi_args_sizes_get(cleared(count), cleared(size));
}

WRAP(environ_sizes_get, size_t *count, size_t *size) {
  return __real___wasi_environ_sizes_get(cleared(count), cleared(size));
}

// widen spreads out, in place, a list of pointers that the host has written. It starts at the end, which has room.
static void widen(uint8_t **list, __wasi_errno_t (*get_sizes)(size_t *, size_t *)) {
  size_t count, size;
  get_sizes(&count, &size);
  while (count-- > 0) {
    uint32_t pointer;
    __builtin_memcpy(&pointer, (char *)list + count * sizeof pointer, sizeof pointer);
    list[count] = (uint8_t *)(uintptr_t)pointer;
  }
}

WRAP(args_get, uint8_t **list, uint8_t *text) {
  __wasi_errno_t error = __real___wasi_args_get(list, text);
  widen(list, __wrap___wasi_args_sizes_get);
  return error;
}

WRAP(environ_get, uint8_t **list, uint8_t *text) {
  __wasi_errno_t error = __real___wasi_environ_get(list, text);
  widen(list, __wrap___wasi_environ_sizes_get);
  return error;
}

// The instruction that grows memory takes 32 bits once it is lowered, so it would cut a larger request short.
void *__real_sbrk(intptr_t increment);
void *__wrap_sbrk(intptr_t increment) {
  if ((uintptr_t)increment > UINT32_MAX) {
    errno = ENOMEM;
    return (void *)-1;
  }
  return __real_sbrk(increment);
}
