#include "compiler/entry.h"

#include <stdlib.h>
#include <string.h>

enum { BYTES_A_TYPE = 8 };

// A __global__ kernel becomes a device function, so that the one entry can call it.
static const char before_the_source[] =
    "typedef signed char int8_t; typedef short int16_t; typedef int int32_t; typedef long "
    "int64_t;\n"
    "typedef unsigned char uint8_t; typedef unsigned short uint16_t; typedef unsigned uint32_t;\n"
    "typedef unsigned long uint64_t;\n"
    "#undef __global__\n#define __global__ __device__\n"
    "#undef __launch_bounds__\n#define __launch_bounds__(...)\n";

static const char type_traits[] =
    "template <class T, class = void> struct values { enum { kind = 0, size = 1 }; };\n"
    "#define VALUES(T, k) template <> struct values<T> { enum { kind = k, size = sizeof(T) }; };\n"
    "VALUES(float, 1) VALUES(double, 1) VALUES(char, 2) VALUES(signed char, 2) VALUES(short, 2)\n"
    "VALUES(int, 2) VALUES(long, 2) VALUES(long long, 2) VALUES(unsigned char, 3)\n"
    "VALUES(unsigned short, 3) VALUES(unsigned, 3) VALUES(unsigned long, 3)\n"
    "VALUES(unsigned long long, 3) VALUES(bool, 4)\n"
    "#define VECTORS(name, T) template <> struct values<name##2> : values<T> {}; \\\n"
    "  template <> struct values<name##3> : values<T> {}; template <> struct values<name##4> : "
    "values<T> {};\n"
    "VECTORS(float, float) VECTORS(char, char) VECTORS(uchar, unsigned char) VECTORS(short, "
    "short)\n"
    "VECTORS(ushort, unsigned short) VECTORS(int, int) VECTORS(uint, unsigned)\n"
    "template <> struct values<double2> : values<double> {};\n"
    "template <class T, size_t n> struct values<T[n]> : values<T> {};\n"
    "template <class T, int how> struct about { using type = T; enum { passing = how, fixed = 0 }; "
    "};\n"
    "template <class T, int how> struct about<const T, how> : about<T, how> { enum { fixed = 1 }; "
    "};\n"
    "template <class P> struct parameter : about<P, 0> {};\n"
    "template <class T> struct parameter<T &> : about<T, 1> {};\n"
    "template <class T> struct parameter<T *> : about<T, 2> {};\n"
    "template <int i, class P, class... More> struct nth : nth<i - 1, More...> {};\n"
    "template <class P, class... More> struct nth<0, P, More...> { using type = P; };\n"
    "template <int i, class... P> nth<i, P...> pick(void (*)(P...));\n"
    "#define DESCRIBE(P) 1 + parameter<P>::passing, parameter<P>::fixed, \\\n"
    "  values<parameter<P>::type>::kind, values<parameter<P>::type>::size, BYTE(P, 0), BYTE(P, 8), "
    "BYTE(P, 16), BYTE(P, 24),\n"
    "#define BYTE(P, shift) (unsigned char)(sizeof(parameter<P>::type) >> shift)\n";

static const char binders[] =
    "struct slot { char *pointer; double real; long long whole; long long stride; };\n"
    "template <class T, bool sum> struct binder {\n"
    "  __device__ T get(const slot &s, size_t i) {\n"
    "    if constexpr (values<T>::kind == 0 || sizeof(T) != values<T>::size) { return T{}; }\n"
    "    else { return values<T>::kind == 1 ? T(s.real) : T(s.whole + i * s.stride); } }\n"
    "  __device__ void end(const slot &) {} };\n"
    "template <class T, bool sum> struct binder<T *, sum> : binder<int, false> {\n"
    "  __device__ T *get(const slot &s, size_t i) { return (T *)(s.pointer + i * s.stride); } };\n"
    "template <class T> struct binder<T &, false> : binder<int, false> {\n"
    "  __device__ T &get(const slot &s, size_t i) { return *(T *)(s.pointer + i * s.stride); } };\n"
    "template <class T> struct binder<T &, true> {\n"
    "  T own = 0;\n"
    "  __device__ T &get(const slot &, size_t) { return own; }\n"
    "  __device__ void end(const slot &s) {\n"
    "    for (unsigned d = 16; d > 0; d /= 2) { own += __shfl_down_sync(~0U, own, d); }\n"
    "    if (threadIdx.x % 32 != 0) { return; }\n"
    "    if constexpr (values<T>::kind == 1 || sizeof(T) == 4) { atomicAdd((T *)s.pointer, own); "
    "}\n"
    "    else { atomicAdd((unsigned long long *)s.pointer, (unsigned long long)own); } } };\n";

static void write_kernel(const Declarations *declarations, Text *out) {
    text_put(out, "extern \"C\" __global__ void " ENTRY_NAME "(const memstrat::arguments a) {\n");
    for (size_t i = 0; i < declarations->count; i++) {
        text_add(out, "  memstrat::binder<memstrat::p%zu, %d> memstrat_%zu;\n", i,
                 declarations->parameters[i].declared == DECLARED_SUM, i);
    }
    text_add(out, "  %s\n    ::%s(",
             declarations->is_global
                 ? "const size_t i = 0;"
                 : "for (size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x; i < a.count; i "
                   "+= size_t(gridDim.x) * blockDim.x)",
             declarations->function.text);
    for (size_t i = 0; i < declarations->count; i++) {
        text_add(out, "%smemstrat_%zu.get(a.slots[%zu], i)", i ? ", " : "", i, i);
    }
    text_put(out, ");\n");
    for (size_t i = 0; i < declarations->count; i++) {
        text_add(out, "  memstrat_%zu.end(a.slots[%zu]);\n", i, i);
    }
    text_put(out, "}\n");
}

void entry_write(const char *text, const char *file, const Declarations *declarations, Text *out) {
    text_add(out, "%s#line 1 \"", before_the_source);
    for (; *file; file++) {
        text_add(out, "%s%c", *file == '"' || *file == '\\' ? "\\" : "",
                 *file == '\n' ? ' ' : *file);
    }
    text_add(out, "\"\n%s\n", text);
    if (!declarations) {
        return;
    }
    text_add(out,
             "#line 1 \"memstrat's call of %s\"\n#undef __global__\n#ifdef __CUDACC_RTC__\n#define "
             "__global__ __attribute__((global))\n#else\n#define __global__\n#endif\n"
             "namespace memstrat {\n%s%sstruct arguments { slot slots[%d]; unsigned long long "
             "count; };\n",
             declarations->function.text, type_traits, binders, MOST_PARAMETERS);
    for (size_t i = 0; i < declarations->count; i++) {
        text_add(out, "using p%zu = decltype(pick<%zu>(&::%s))::type;\n", i, i,
                 declarations->function.text);
    }
    text_put(out, "extern \"C\" { __device__ unsigned char memstrat_types[] = {");
    for (size_t i = 0; i < declarations->count; i++) {
        text_add(out, "DESCRIBE(p%zu) ", i);
    }
    text_put(out, "255}; }\n}\n");
    write_kernel(declarations, out);
}

bool entry_read_types(const char *ptx, size_t count, ParameterType *types) {
    const char *list = strstr(ptx, "memstrat_types[");
    char *at = list ? strchr(list, '{') : NULL;
    for (size_t i = 0; at && i < count; i++) {
        size_t bytes[BYTES_A_TYPE] = {0};
        for (size_t b = 0; b < BYTES_A_TYPE && *at != '}'; b++) {
            bytes[b] = strtoul(at + 1, &at, 10);
        }
        types[i] =
            (ParameterType){(Passing)(bytes[0] - 1), bytes[1] != 0, (ValueKind)bytes[2], bytes[3],
                            bytes[4] | bytes[5] << 8 | bytes[6] << 16 | bytes[7] << 24};
    }
    return at && *at == ',' && strtoul(at + 1, NULL, 10) == 255;
}
